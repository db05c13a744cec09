# Run from this folder.
#   Rscript estimands.R          writes estimands.trial.csv and estimands.lme.csv
#   Rscript estimands.R FOLDER   writes estimands.jm.csv, from the mental health trial in FOLDER
suppressPackageStartupMessages({
  library(nlme)
  library(splines)
})

# Three unequal arms. Those with a high value are likelier to leave.
simulated_trial <- function(n = 120, weeks = c(0, 2, 4, 8, 12)) {
  set.seed(1)
  arm <- sample(c("placebo", "low", "high"), n, TRUE, c(0.4, 0.35, 0.25))
  site <- sample(c("east", "north", "west"), n, TRUE, c(0.5, 0.3, 0.2))
  age <- round(rnorm(n, 50, 10))
  dose <- c(placebo = 0, low = 1, high = 2)[arm]
  y <- 30 + 0.3 * (age - 50) + dose * c(east = 0, north = -2, west = 3)[site] + rnorm(n, 0, 4) -
    outer(1 + dose, sqrt(weeks)) + outer(rnorm(n, 0, 0.4), weeks) + rnorm(n * length(weeks), 0, 3)
  seen <- matrix(TRUE, n, length(weeks))
  for (j in seq_along(weeks)[-1]) {
    seen[, j] <- seen[, j - 1] & runif(n) > plogis(-2 + 0.2 * (y[, j - 1] - 28))
  }
  rows <- data.frame(id = 1:n, arm, site, age, t = rep(weeks, each = n), y = round(c(y), 1),
    row.names = NULL)[c(seen), ]
  rows[order(rows$id), ]
}

# The fixed effects' block of the inverse observed information of all parameters, and of the
# sandwich. Both come from differences of the marginal normal log-likelihood.
covariances <- function(fit, trial) {
  X <- model.matrix(formula(fit), trial)
  beta <- seq_len(ncol(X))
  subjects <- split(seq_len(nrow(trial)), trial$id)
  logliks <- function(theta) {
    p <- theta[-beta]
    D <- matrix(p[c(1, 2, 2, 3)], 2)
    errors <- trial$y - X %*% theta[beta]
    vapply(subjects, function(rows) {
      Z <- cbind(1, trial$t[rows])
      root <- chol(Z %*% D %*% t(Z) + diag(p[4], length(rows)))
      -sum(log(diag(root))) - sum(backsolve(root, errors[rows], transpose = TRUE)^2) / 2
    }, 0)
  }
  theta <- c(fixef(fit), getVarCov(fit)[c(1, 2, 4)], fit$sigma^2)
  inverse <- solve(-optimHess(theta, function(x) sum(logliks(x)),
    control = list(ndeps = rep(2e-4, length(theta)))))
  scores <- apply(1e-5 * diag(length(theta)), 2,
    function(h) (logliks(theta + h) - logliks(theta - h)) / 2e-5)
  list(observed = inverse[beta, beta], robust = crossprod(scores %*% inverse)[beta, beta])
}

with_emmeans <- function(model, formula, times, weights, trial) {
  fit <- do.call(lme, list(formula, quote(trial), ~ t | id, method = "ML",
    control = lmeControl(msTol = 1e-12, niterEM = 200)))
  subjects <- trial[!duplicated(trial$id), ]
  # emmeans would average over visits, in which those who stay count for more.
  rows <- function(covariance) {
    means <- emmeans::emmeans(fit, ~ arm | t, at = list(t = times, age = mean(subjects$age)),
      weights = c(table(subjects$site)), data = trial, sigmaAdjust = FALSE, mode = "asymptotic")
    means@V <- covariance
    values <- as.data.frame(means)
    differences <- as.data.frame(emmeans::contrast(means, "trt.vs.ctrl", adjust = "none"))
    w <- replace(0 * fixef(fit), names(weights), weights)
    rbind(
      with(values, data.frame(time = t, level = arm, quantity = "value", estimate = emmean, SE)),
      with(differences, data.frame(time = t, level = sub(" -.*", "", contrast),
        quantity = "difference", estimate, SE)),
      data.frame(time = NA, level = NA, quantity = "value", estimate = sum(w * fixef(fit)),
        SE = sqrt(c(w %*% covariance %*% w)))
    )
  }
  found <- rows(vcov(fit))
  others <- covariances(fit, trial)
  data.frame(model, found[1:4], se_nlme = found$SE, se_observed = rows(others$observed)$SE,
    se_robust = rows(others$robust)$SE)
}

with_jm <- function(folder) {
  suppressPackageStartupMessages(library(JM))
  subjects <- transform(read.csv(file.path(folder, "subjects.csv")), treat = factor(treat))
  visits <- merge(read.csv(file.path(folder, "visits.csv")), subjects[c("id", "treat")])
  visits <- visits[order(visits$id, visits$week), ]
  # Written out, so that the basis is the same at the visits and at the hazard's time nodes.
  basis <- ns(visits$week, 2)
  formula <- eval(bquote(y ~ ns(week, knots = .(unname(attr(basis, "knots"))),
    Boundary.knots = .(as.numeric(range(visits$week)))) * treat))
  marker <- do.call(lme, list(formula, quote(visits), ~ week | id))
  event <- coxph(Surv(surv.time, cens.ind) ~ treat, subjects, x = TRUE)
  joint <- function(...) jointModel(marker, event, "week", method = "weibull-PH-aGH", GHk = 15, ...)
  rough <- joint()
  # JM's optimizer stops short unless it is told the scale of each parameter.
  fit <- joint(init = rough$coefficients, iter.EM = 0, parscale = sqrt(diag(vcov(rough))),
    tol3 = 1e-12, numeriDeriv = "cd", eps.Hes = 1e-4)
  X <- model.matrix(formula, data.frame(y = 0, week = 8, treat = factor(1:3)))
  X <- rbind(X, sweep(X[-1, ], 2, X[1, ]))
  beta <- seq_len(ncol(X))
  message("log-likelihood ", logLik(fit), ", and before polishing ", logLik(rough))
  data.frame(time = 8, level = c(1:3, 2:3), quantity = rep(c("value", "difference"), 3:2),
    estimate = c(X %*% fixef(fit)), se = sqrt(diag(X %*% vcov(fit)[beta, beta] %*% t(X))))
}

keep <- function(table, name) {
  write.csv(table, sprintf("estimands.%s.csv", name), row.names = FALSE, quote = FALSE, na = "")
}
folder <- commandArgs(trailingOnly = TRUE)
if (length(folder)) {
  keep(with_jm(folder), "jm")
} else {
  trial <- simulated_trial()
  keep(trial, "trial")
  trial$arm <- relevel(factor(trial$arm), "placebo")
  keep(rbind(
    with_emmeans("spline", y ~ ns(t, 2) * arm + age + site * arm, c(3, 12),
      c("ns(t, 2)2:armhigh" = 1, "ns(t, 2)2:armlow" = -1, age = 10), trial),
    with_emmeans("factor", y ~ factor(t) * arm + age + site * arm, c(4, 12),
      c("factor(t)12:armhigh" = 0.5, "factor(t)12:armlow" = 0.5), trial)
  ), "lme")
}
