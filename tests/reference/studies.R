# Writes the estimates of the Channing, toenail, miners and epilepsy studies, and Channing's
# deletions. Run from this folder: Rscript studies.R
suppressPackageStartupMessages({
  library(survival)
  library(lme4)
  library(VGAM)
})
read_study <- function(study, table) read.csv(sprintf("../../studies/%s/data/%s.csv", study, table))
write_table <- function(table, name) {
  numeric <- sapply(table, is.double)
  table[numeric] <- lapply(table[numeric], signif, 8)
  write.csv(table, paste0(name, ".csv"), row.names = FALSE, na = "")
}
write_estimates <- function(study, names, estimate, se, log_likelihood) {
  table <- data.frame(
    parameter = c(names, "log_likelihood"),
    estimate = c(estimate, log_likelihood),
    se = c(se, NA)
  )
  write_table(table, paste0(study, ".estimates"))
}

# Newton steps on central differences. `step` should be a small share of each standard error.
maximize <- function(log_likelihood, start, step) {
  theta <- start
  for (iteration in 1:20) {
    score <- sapply(seq_along(theta), function(k) {
      move <- step * (seq_along(theta) == k)
      (log_likelihood(theta + move) - log_likelihood(theta - move)) / (2 * step[k])
    })
    covariance <- solve(-optimHess(theta, log_likelihood, control = list(ndeps = step)))
    theta <- theta + drop(covariance %*% score)
    if (score %*% covariance %*% score < 1e-12) {
      return(list(estimate = theta, se = sqrt(diag(covariance)), value = log_likelihood(theta)))
    }
  }
  stop("no maximum was found")
}

# Channing: the cumulative hazard is exp(a + b male) t^shape, from entry to exit.
residents <- subset(read_study("channing", "subjects"), exit > entry)
weibull <- function(theta) with(residents, {
  eta <- theta[1] + theta[2] * male
  log_hazard <- eta + log(theta[3]) + (theta[3] - 1) * log(exit)
  sum(died * log_hazard - exp(eta) * (exit^theta[3] - entry^theta[3]))
})
# The search starts on a time scale near 1, where the intercept and the shape are far from collinear.
rescaled <- function(theta) c(theta[1] - theta[3] * log(1000), theta[2:3])
start <- nlminb(c(0, 0, 5), function(theta) -weibull(rescaled(theta)))$par
fit <- maximize(weibull, rescaled(start), c(1e-4, 1e-4, 1.5e-5))
names <- paste0("death.", c("Intercept", "male", "shape"))
write_estimates("channing", names, fit$estimate, fit$se, fit$value)

# A shift is in the full fit's standard errors. One step is one Newton step on the data left.
deletions <- lapply(c("efron", "breslow"), function(ties) {
  cox <- function(data, ...) coxph(Surv(entry, exit, died) ~ male, data, ties = ties, ...)
  whole <- coxph(Surv(entry, exit, died) ~ male, residents, ties = ties, eps = 1e-11)
  shifts <- sapply(seq_len(nrow(residents)), function(k) {
    exact <- cox(residents[-k, ], eps = 1e-11)
    one_step <- suppressWarnings(cox(residents[-k, ], init = coef(whole), iter.max = 1))
    (c(coef(exact), coef(one_step)) - coef(whole)) / sqrt(whole$var[1])
  })
  data.frame(
    ties, subject = residents$id, parameter = "death.male",
    score_residual = residuals(whole, "score"), shift = shifts[1, ], shift_one_step = shifts[2, ]
  )
})
write_table(do.call(rbind, deletions), "channing.deletions")

# Toenail: glmer's deviance takes the random intercept's SD, and then the coefficients.
visits <- read_study("toenail", "visits")
fit <- glmer(severe ~ month * terbinafine + (1 | id), visits, binomial, nAGQ = 100,
  control = glmerControl("bobyqa", tolPwrss = 1e-12))
se <- sqrt(diag(solve(fit@optinfo$derivs$Hessian / 2)))
names <- paste0("infection.", c("Intercept", "month", "terbinafine", "month:terbinafine"))
write_estimates("toenail", c(names, "sd(infection.Intercept)"),
  c(fixef(fit), getME(fit, "theta")), c(se[-1], se[1]), logLik(fit))

# Miners: a bivariate probit. VGAM's third intercept is log((1 + rho) / (1 - rho)).
miners <- read_study("miners", "subjects")
fit <- vglm(cbind(breathless, wheeze) ~ age, binom2.rho, miners, epsilon = 1e-10)
rho <- tanh(coef(fit)[3] / 2)
se <- sqrt(diag(vcov(fit))) * c(1, 1, (1 - rho^2) / 2, 1, 1)
order <- c(1, 4, 2, 5, 3)
names <- paste0(rep(c("breathless.", "wheeze."), each = 2), c("Intercept", "age"))
write_estimates("miners", c(names, "cor(breathless,wheeze)"),
  replace(coef(fit), 3, rho)[order], se[order], logLik(fit))

# Epilepsy: R's negative binomial density, summed over a dense grid of the random intercept.
visits <- read_study("epilepsy", "visits")
design <- model.matrix(~ log(base) + progabide + period, visits)
grid <- seq(-7, 7, by = 0.1)
negative_binomial <- function(theta) {
  mean <- exp(outer(drop(design %*% theta[1:4]), theta[5] * grid, "+"))
  by_visit <- matrix(dnbinom(visits$seizures, theta[6], mu = mean, log = TRUE), nrow(visits))
  sum(log(exp(rowsum(by_visit, visits$id)) %*% (0.1 * dnorm(grid))))
}
start <- c(glm.fit(design, visits$seizures, family = poisson())$coefficients, 0.5, 5)
start <- nlminb(start, function(theta) -negative_binomial(theta))$par
fit <- maximize(negative_binomial, start, c(rep(1e-4, 5), 1e-3))
names <- paste0("seizures.", c("Intercept", "log(base)", "progabide", "period"))
write_estimates("epilepsy", c(names, "sd(seizures.Intercept)", "seizures.size"),
  fit$estimate, fit$se, fit$value)

# Printed only: the two values that tests/data/sources/test_ties.py holds.
fit <- lmer(y ~ t + (t | id), read.csv("../data/samples/assays/visits.csv"), REML = FALSE)
cat("assays: log-likelihood", format(c(logLik(fit)), digits = 7), "sigma", sigma(fit), "\n")
