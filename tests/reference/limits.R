# Fits the trials of limits.py: Rscript limits.R FOLDER > limits.estimates.csv
suppressMessages({library(survival); library(GLMMadaptive)})

read <- function(case, table) read.csv(file.path(commandArgs(TRUE), paste0(case, "-", table, ".csv")))
visits <- function(case, lower, upper) {
  d <- read(case, "visits")
  transform(d, below = y <= lower, above = y >= upper, y = pmin(pmax(y, lower), upper))
}
BETA <- c("y.Intercept", "y.t", "y.arm")
SD <- "sd(y.Intercept)"

# `reported` takes the program's parameters to ours, and the delta method does the rest.
rows <- function(case, program, names, p, covariance, log_likelihood, reported = NULL) {
  logged <- names %in% c("y.sigma", "y.df", "y.shape", "y.phi", SD)
  if (is.null(reported)) reported <- function(p) ifelse(logged, exp(p), p)
  slopes <- sapply(seq_along(p), function(k) {
    step <- 1e-6 * (seq_along(p) == k)
    (reported(p + step) - reported(p - step)) / 2e-6
  })
  se <- sqrt(diag(slopes %*% covariance %*% t(slopes)))
  data.frame(case, program, parameter = c(names, "log_likelihood"),
             estimate = signif(c(reported(p), log_likelihood), 9), se = signif(c(se, NA), 6))
}

by_survreg <- function(case, lower, upper, ...) {
  d <- visits(case, lower, upper)
  fit <- survreg(Surv(ifelse(below, NA, y), ifelse(above, NA, y), type = "interval2") ~ t + arm,
                 d, ...)
  rows(case, "survreg", c(BETA, "y.sigma"), c(coef(fit), log(fit$scale)), vcov(fit), logLik(fit))
}

by_GLMMadaptive <- function(case, random) {
  d <- transform(visits(case, 1.5, 2.6), side = below + 2 * above)
  fit <- mixed_model(cbind(y, side) ~ t + arm, random, d, censored.normal(), nAGQ = 21,
                     control = list(iter_EM = 0, tol3 = 1e-12))
  root <- chol(fit$D)
  diag(root) <- log(diag(root))
  p <- c(fixef(fit), root[upper.tri(root, TRUE)], fit$phis)
  if (length(root) == 1) {
    return(rows(case, "GLMMadaptive", c(BETA, SD, "y.sigma"), p, vcov(fit), logLik(fit)))
  }
  reported <- function(p) {
    slope <- sqrt(p[5]^2 + exp(2 * p[6]))
    c(p[1:3], exp(p[4]), slope, p[5] / slope, exp(p[7]))
  }
  names <- c(BETA, SD, "sd(y.t)", "cor(y.Intercept,y.t)", "y.sigma")
  rows(case, "GLMMadaptive", names, p, vcov(fit), logLik(fit), reported)
}

# The trapezoidal rule on a fixed grid of the random intercept, with R's own laws. `law(f, y, eta,
# own, t, ...)` calls the density or the distribution function, as `f` is "d" or "p".
by_grid <- function(case, lower, upper, law, own, start, gap = 0.1, events = NULL) {
  d <- visits(case, lower, upper)
  z <- seq(-6, 6, gap)
  minus_log_likelihood <- function(p) {
    eta <- outer(p[1] + p[2] * d$t + p[3] * d$arm, exp(p[4]) * z, "+")
    log <- eta
    part <- function(r, f, ...) law(f, d$y[r], eta[r, ], p[-(1:4)], d$t[r], ...)
    log[d$below, ] <- part(d$below, "p", log.p = TRUE)
    log[d$above, ] <- part(d$above, "p", log.p = TRUE, lower.tail = FALSE)
    log[!d$below & !d$above, ] <- part(!d$below & !d$above, "d", log = TRUE)
    log <- rowsum(log, d$id)
    if (!is.null(events)) {
      # The hazard is exp(p[6] + p[7] m(t)), and m is a line in t.
      first <- p[6] + p[7] * outer(p[1] + p[3] * d$arm[d$t == 0], exp(p[4]) * z, "+")
      rate <- p[7] * p[2]
      log <- log + events$died * (first + rate * events$end) -
        exp(first) * expm1(rate * events$end) / rate
    }
    peak <- apply(log, 1, max)
    -sum(peak + log(exp(log - peak) %*% (gap * dnorm(z))))
  }
  fit <- nlminb(start, minus_log_likelihood)
  rows(case, "a dense grid", c(BETA, SD, own), fit$par,
       solve(optimHess(fit$par, minus_log_likelihood)), -fit$objective)
}

normal <- function(f, y, eta, own, t, ...) get(paste0(f, "norm"))(y, eta, exp(own[1]), ...)
widening <- function(f, y, eta, own, t, ...) {
  get(paste0(f, "norm"))(y, eta, exp(own[1] + own[2] * t), ...)
}
student <- function(f, y, eta, own, t, ...) {
  get(paste0(f, "t"))((y - eta) / exp(own[1]), exp(own[2]), ...) - (f == "d") * own[1]
}
gamma <- function(f, y, eta, own, t, ...) get(paste0(f, "gamma"))(y, exp(own), exp(own - eta), ...)
beta <- function(f, y, eta, own, t, ...) {
  get(paste0(f, "beta"))(y, exp(own) * plogis(eta), exp(own) * plogis(-eta), ...)
}

near <- c(-0.2, 0.3, -0.7)
write.csv(row.names = FALSE, na = "", rbind(
  by_survreg("gaussian", 1.5, 2.6, dist = "gaussian"),
  by_survreg("lognormal", 0.7, 3, dist = "lognormal"),
  by_survreg("student_t", 1.5, 2.6, dist = "t", parms = 4),
  by_GLMMadaptive("intercept", ~ 1 | id),
  by_GLMMadaptive("slope", ~ t | id),
  by_grid("precise", 1.8, 4, normal, "y.sigma", c(2, -0.2, 0.3, 0.4, -1.7), gap = 0.02),
  by_grid("spread", 1.5, 2.6, widening, c("y.sigma", "y.spread.t"), c(2, near, -0.7, 0)),
  by_grid("mixed_t", 1.2, 3.5, student, c("y.sigma", "y.df"), c(2, near, -0.7, 1.4)),
  by_grid("gamma", 1.5, 5, gamma, "y.shape", c(1, near, 1.4)),
  by_grid("beta", 0.15, 0.5, beta, "y.phi", c(-0.9, near, 2.7)),
  by_grid("hazard", 1.5, 2.6, normal, c("y.sigma", "death.Intercept", "death.value(y)"),
          c(2, near, -0.7, -3, 1), events = read("hazard", "subjects"))
))
