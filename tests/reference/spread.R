# Writes spread.trial.csv and spread.estimates.csv. Run it in this folder.
# There are no random effects, so glmmTMB maximizes the exact likelihood.
library(glmmTMB)
set.seed(17)
trial <- data.frame(id = rep(1:100, each = 4), t = c(0, 1, 3, 6), arm = rep(0:1, each = 4))
n <- nrow(trial)
eta <- with(trial, 0.8 + 0.1 * t - 0.4 * arm)
own <- with(trial, exp(0.15 * t - 0.6 * arm))
counts <- function() rnbinom(n, size = 1.5 * own, mu = 3 * exp(eta))
trial$student_t <- round(eta + own * rt(n, 4), 3)
trial$gamma <- signif(rgamma(n, 3 * own, 3 * own / exp(eta)), 4)
trial$beta <- round(rbeta(n, 15 * own * plogis(eta), 15 * own * plogis(-eta)), 4)
trial$negative_binomial <- counts()
trial$zero_inflated_negative_binomial <- counts() * (runif(n) > 0.2)
write.csv(trial, "spread.trial.csv", row.names = FALSE)

families <- list(student_t = t_family(), gamma = Gamma("log"), beta = beta_family(),
                 negative_binomial = nbinom2(), zero_inflated_negative_binomial = nbinom2())
scales <- c("sigma", "shape", "phi", "size", "size")
rows <- Map(function(name, family, scale) {
  inflated <- startsWith(name, "zero")
  fit <- glmmTMB(reformulate(c("t", "arm"), name), trial, family, dispformula = ~ t + arm,
                 ziformula = if (inflated) ~1 else ~0)
  at <- order(match(names(fit$fit$par), c("beta", "betad", "psi", "betazi")))
  terms <- c("Intercept", "t", "arm", scale, "spread.t", "spread.arm",
             if (name == "student_t") "df", if (inflated) "zero_logit")
  logged <- terms %in% c(scale, "df")
  estimate <- ifelse(logged, exp(fit$fit$par[at]), fit$fit$par[at])
  se <- sqrt(diag(fit$sdr$cov.fixed))[at] * ifelse(logged, estimate, 1)
  data.frame(family = name, parameter = c(paste0("y.", terms), "log_likelihood"),
             estimate = signif(c(estimate, logLik(fit)), 9), se = signif(c(se, NA), 6))
}, names(families), families, scales)
write.csv(do.call(rbind, rows), "spread.estimates.csv", row.names = FALSE)
