# Writes serial.trial.csv and serial.estimates.csv. Run it in this folder.
library(nlme)
set.seed(17)
nominal <- c(0, 1, 2, 4, 6, 9)
trial <- do.call(rbind, lapply(1:120, function(id) {
  t <- round(nominal + c(0, runif(5, -0.4, 0.4)), 2)
  arm <- id %% 2
  serial <- drop(t(chol(0.7^abs(outer(t, t, "-")))) %*% rnorm(6))
  error <- exp(0.05 * t - 0.3 * arm) * (1.5 * serial + 0.8 * rnorm(6))
  y <- round(20 + rnorm(1, 0, 2) + (rnorm(1, 0, 0.4) - 0.3 - 0.2 * arm) * t + error, 2)
  stays <- cumprod(c(1, runif(5) > plogis(-2.8 + 0.3 * (y[-6] - 20)))) == 1
  data.frame(id, arm, t, visit = nominal, y)[stays & c(TRUE, runif(5) > 0.1), ]
}))
write.csv(trial, "serial.trial.csv", row.names = FALSE)

tight <- list(maxIter = 500, msMaxIter = 500, tolerance = 1e-10, msTol = 1e-12)
mixed <- function(...) lme(y ~ t * arm, trial, method = "ML", control = tight, ...)
marginal <- function(formula, ...) gls(formula, trial, method = "ML", control = tight, ...)
noisy <- corExp(c(3, 0.2), form = ~ t | id, nugget = TRUE)
changing <- varComb(varExp(form = ~t), varExp(form = ~arm))
trial$place <- match(trial$visit, nominal)
fits <- list(
  lme_car1 = mixed(random = ~ t | id, correlation = corCAR1(form = ~ t | id)),
  lme_nugget = mixed(random = ~ 0 + t | id, correlation = noisy),
  lme_spread = mixed(random = ~ t | id, weights = changing),
  lme_all = mixed(random = ~ t | id, correlation = noisy, weights = changing),
  gls_car1 = marginal(y ~ t * arm, correlation = corCAR1(form = ~ t | id)),
  gls_nugget = marginal(y ~ t * arm, correlation = noisy),
  gls_spread = marginal(y ~ t * arm, weights = changing),
  mmrm = marginal(y ~ factor(visit) * arm,
    correlation = corSymm(form = ~ place | id), weights = varIdent(form = ~ 1 | place)
  )
)

natural <- function(part) coef(part, unconstrained = FALSE)
named <- function(fit) {
  beta <- if (inherits(fit, "lme")) fixef(fit) else coef(fit)
  names(beta) <- sub("factor\\(visit\\)(\\d)", "C(t)[\\1]", gsub("\\(Intercept\\)", "Intercept", names(beta)))
  own <- c(sigma = fit$sigma)
  serial <- fit$modelStruct$corStruct
  weights <- fit$modelStruct$varStruct
  if (inherits(serial, "corCAR1")) own["rho"] <- natural(serial)
  if (inherits(serial, "corExp")) {
    nugget <- natural(serial)[["nugget"]]
    own <- fit$sigma * sqrt(c(sigma = 1 - nugget, noise_sd = nugget))
    own["rho"] <- exp(-1 / natural(serial)[["range"]])
  }
  if (inherits(weights, "varComb")) own[c("spread.t", "spread.arm")] <- natural(weights)
  if (inherits(serial, "corSymm")) {
    sds <- fit$sigma * coef(weights, unconstrained = FALSE, allCoef = TRUE)[as.character(1:6)]
    pairs <- combn(nominal, 2, paste, collapse = ",")
    own <- setNames(c(sds, natural(serial)), c(sprintf("sigma[%d]", nominal), sprintf("rho[%s]", pairs)))
  }
  values <- c(beta, own)
  names(values) <- paste0("y.", names(values))
  if (inherits(fit, "lme")) {
    effects <- getVarCov(fit)
    values[sprintf("sd(y.%s)", gsub("[()]", "", rownames(effects)))] <- sqrt(diag(effects))
    if (nrow(effects) > 1) values["cor(y.Intercept,y.t)"] <- cov2cor(effects)[1, 2]
  }
  c(values, log_likelihood = as.numeric(logLik(fit)))
}
rows <- Map(function(model, values) {
  data.frame(model, parameter = names(values), estimate = signif(values, 9))
}, names(fits), lapply(fits, named))
write.csv(do.call(rbind, rows), "serial.estimates.csv", row.names = FALSE)
