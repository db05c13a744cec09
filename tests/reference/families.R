# Fits the trials of families.py: Rscript families.R FOLDER > families.estimates.csv
suppressMessages({library(glmmTMB); library(GLMMadaptive); library(lme4); library(ordinal)})

model <- y ~ t + arm + offset(o)
successes <- cbind(y, n - y) ~ t + arm + offset(o)
coefficients <- c("y.Intercept", "y.t", "y.arm")
own <- list(gaussian = "y.sigma", student_t = c("y.sigma", "y.df"), gamma = "y.shape", beta = "y.phi",
            zero_inflated_poisson = "y.zero_logit",
            zero_inflated_negative_binomial = c("y.size", "y.zero_logit"))
SD <- "sd(y.Intercept)"

# Positive parameters arrive as logs.
rows <- function(program, names, estimate, covariance, log_likelihood) {
  logged <- names %in% c("y.sigma", "y.df", "y.shape", "y.phi", "y.size", SD)
  estimate[logged] <- exp(estimate[logged])
  se <- sqrt(diag(covariance)) * ifelse(logged, estimate, 1)
  data.frame(program, parameter = c(names, "log_likelihood"),
             estimate = signif(c(estimate, log_likelihood), 9), se = signif(c(se, NA), 6))
}

by_glmmTMB <- function(name, link, d) {
  family <- switch(name, student_t = t_family(), gamma = Gamma("log"), beta = beta_family(link),
                   zero_inflated_poisson = poisson(), zero_inflated_negative_binomial = nbinom2(),
                   binomial(link))
  fit <- glmmTMB(if (name == "binomial") successes else model, d, family,
                 ziformula = if (startsWith(name, "zero")) ~1 else ~0)
  at <- order(match(substr(names(fit$fit$par), 1, 5), c("beta", "betad", "psi", "betaz")))
  rows("glmmTMB", c(coefficients, own[[name]]), fit$fit$par[at], fit$sdr$cov.fixed[at, at],
       logLik(fit))
}

# glm's standard errors use the expected information, so these come from the observed one.
by_glm <- function(link, d) {
  fit <- glm(model, gaussian(link), d, start = c(0, 0, 0), control = list(epsilon = 1e-14))
  estimate <- c(coef(fit), log(deviance(fit) / nrow(d)) / 2)
  minus_log_likelihood <- function(p) {
    -sum(dnorm(d$y, fit$family$linkinv(model.matrix(fit) %*% p[1:3] + d$o), exp(p[4]), log = TRUE))
  }
  rows("glm", c(coefficients, own$gaussian), estimate,
       solve(optimHess(estimate, minus_log_likelihood)), logLik(fit))
}

by_GLMMadaptive <- function(name, link, d) {
  family <- switch(name, zero_inflated_poisson = zi.poisson(),
                   zero_inflated_negative_binomial = zi.negative.binomial(), binomial(link))
  fit <- mixed_model(if (name == "binomial") successes else model, ~ 1 | id, d, family,
                     zi_fixed = if (startsWith(name, "zero")) ~1, nAGQ = 21,
                     control = list(iter_EM = 0, tol3 = 1e-12))
  rows("GLMMadaptive", c(coefficients, SD, own[[name]]),
       c(fixef(fit), log(fit$D[1]) / 2, fit$phis, fit$gammas), vcov(fit), logLik(fit))
}

by_lme4 <- function(link, d) {
  fit <- glmer(y ~ t + arm + offset(o) + (1 | id), d, binomial(link), nAGQ = 21)
  sd <- getME(fit, "theta")
  to_log <- diag(c(1 / sd, 1, 1, 1))
  rows("lme4", c(SD, coefficients), c(log(sd), fixef(fit)),
       to_log %*% solve(fit@optinfo$derivs$Hessian / 2) %*% to_log, logLik(fit))
}

# clmm's cloglog is the mirror image of clm's, so clmm is given the mirror image of the data.
by_ordinal <- function(link, d, mixed) {
  names <- c("y.threshold1", "y.threshold2", "y.t", "y.arm")
  if (!mixed) {
    fit <- clm(model, data = transform(d, y = ordered(y)), link = link)
    return(rows("ordinal", names, coef(fit), vcov(fit), logLik(fit)))
  }
  mirrored <- transform(d, y = ordered(-y), o = -o, id = factor(id))
  fit <- clmm(y ~ t + arm + offset(o) + (1 | id), data = mirrored, link = link, nAGQ = 21)
  rows("ordinal", c(names[c(2, 1, 3, 4)], SD), fit$optRes$par * c(-1, -1, -1, -1, 1), vcov(fit),
       logLik(fit))
}

# The trapezoidal rule on a fixed grid of the random intercept, with R's own densities.
by_brute_force <- function(name, link, d) {
  z <- seq(-6, 6, 0.1)
  inverse <- make.link(link)$linkinv
  minus_log_likelihood <- function(p) {
    mu <- inverse(outer(p[1] + p[2] * d$t + p[3] * d$arm + d$o, exp(p[4]) * z, "+"))
    k <- exp(p[5])
    log <- switch(name, student_t = dt((d$y - mu) / k, exp(p[6]), log = TRUE) - p[5],
                  gaussian = dnorm(d$y, mu, k, log = TRUE),
                  gamma = dgamma(d$y, k, k / mu, log = TRUE),
                  beta = dbeta(d$y, mu * k, (1 - mu) * k, log = TRUE))
    -sum(log(exp(rowsum(matrix(log, nrow(d)), d$id)) %*% (0.1 * dnorm(z))))
  }
  start <- c(make.link(link)$linkfun(mean(d$y)), 0, 0, -0.7, if (name == "student_t") c(-0.7, 1.5)
             else if (name == "gaussian") 0 else 2)
  fit <- nlminb(start, minus_log_likelihood)
  rows("brute force", c(coefficients, SD, own[[name]]), fit$par,
       solve(optimHess(fit$par, minus_log_likelihood)), -fit$objective)
}

fits <- lapply(list.files(commandArgs(TRUE)[1], "csv$", full.names = TRUE), function(file) {
  case <- strsplit(sub(".csv", "", basename(file), fixed = TRUE), "-")[[1]]
  name <- case[1]; link <- case[2]; d <- read.csv(file)
  plain <- if (name == "ordinal") by_ordinal(link, d, FALSE)
           else if (name == "gaussian") by_glm(link, d)
           else by_glmmTMB(name, link, d)
  mixed <- if (name == "ordinal") by_ordinal(link, d, TRUE)
           else if (name %in% c("gaussian", "student_t", "gamma", "beta")) by_brute_force(name, link, d)
           else if (name == "bernoulli") by_lme4(link, d)
           else by_GLMMadaptive(name, link, d)
  cbind(family = name, link, rbind(cbind(mixed = 0, plain), cbind(mixed = 1, mixed)))
})
write.csv(do.call(rbind, fits), stdout(), row.names = FALSE, quote = FALSE, na = "")
