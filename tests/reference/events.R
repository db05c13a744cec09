# Writes events.*.csv. Run from this folder: Rscript events.R
library(survival)
library(lme4)
found <- NULL
keep <- function(model, parameter, estimate, se = NA) {
  found <<- rbind(found, data.frame(model, parameter, estimate = unname(estimate), se = unname(se)))
}
# `logs` and `cors` are the places of parameters on the log and the atanh scale.
keep_maximum <- function(model, names, start, loglik, logs, cors) {
  best <- nlminb(start, function(p) -loglik(p), scale = 8)
  p <- best$par
  errors <- sqrt(diag(solve(optimHess(p, function(p) -loglik(p)))))
  natural <- replace(replace(p, logs, exp(p[logs])), cors, tanh(p[cors]))
  slopes <- replace(replace(1 + 0 * p, logs, natural[logs]), cors, 1 - natural[cors]^2)
  keep(model, names, natural, errors * slopes)
  keep(paste0(model, "_log_likelihood"), "log_likelihood", -best$objective)
  p
}
gauss <- function(beside, total) {
  jacobi <- diag(0, length(beside) + 1)
  jacobi[row(jacobi) == col(jacobi) + 1] <- beside
  with(eigen(jacobi + t(jacobi)), list(x = values, w = total * vectors[1, ]^2))
}
hermite <- function(n) gauss(sqrt(1:(n - 1)), 1)
legendre <- with(gauss(1:11 / sqrt(4 * (1:11)^2 - 1), 1), list(x = (x + 1) / 2, w = w))

# The infections of cgd, as Poisson counts on pieces of each clock with a normal intercept.
for (clock in c("total", "gap")) {
  rows <- transform(cgd, from = tstart * (clock == "total"), to = tstop - tstart * (clock == "gap"))
  rows <- survSplit(Surv(from, to, status) ~ id + treat + age, rows, cut = c(70, 200), episode = "piece")
  form <- status ~ 0 + factor(piece) + I(1 * (treat != "placebo")) + I(age / 10) + offset(log(to - from)) + (1 | id)
  fit <- glmer(form, rows, poisson, nAGQ = 25, glmerControl("bobyqa"))
  deviance <- glmer(form, rows, poisson, nAGQ = 25, devFunOnly = TRUE)
  p <- c(getME(fit, "theta"), fixef(fit))
  errors <- sqrt(diag(solve(optimHess(p, deviance) / 2)))
  names <- c("sd(infection.frailty)", paste0("infection.", c(paste0("baseline", 1:3), "treat[rIFN-g]", "age")))
  keep(paste0("cgd_", clock), names, p / c(rep(1, 5), 10), errors / c(rep(1, 5), 10))
}

# A trial with a marker. Progression is found at scans, or in a fifth of cases on the day, and
# death competes. Apart from those, a flare recurs on gap time and shares its frailty with `exit`.
set.seed(7)
n <- 120
arm <- rep(0:1, n / 2)
b <- matrix(rnorm(3 * n), n) %*% chol(outer(c(0.8, 0.3, 0.7), c(0.8, 0.3, 0.7)) * (0.4 + 0.6 * diag(3)))
fine <- seq(0, 3, length.out = 3001)
first_event <- function(log_ratio, shape, origin = 0) {
  total <- cumsum(c(0, diff(pmax(fine - origin, 0)^shape) * exp(log_ratio(fine[-1] - 5e-4))))
  needed <- rexp(1)
  if (needed < max(total)) round(approx(total, fine, needed, ties = max)$y, 4) else Inf
}
people <- visits <- flares <- NULL
for (i in 1:n) {
  marker <- function(t) 0.5 + b[i, 1] + (0.3 + b[i, 2]) * t
  level <- function(t) 0.5 + b[i, 1] + 0.3 * t
  scans <- c(0, round(cumsum(runif(4, 0.4, 0.7)), 3))
  ends <- c(max(scans), first_event(function(t) -1.4 - 0.5 * arm[i] + 0.9 * marker(t), 0.8),
    first_event(function(t) -1.6 - 0.4 * marker(t), 1.4))
  status <- which.min(ends) - 1
  after <- end <- min(ends)
  if (status == 1 && runif(1) > 0.2) {
    after <- max(scans[scans < end])
    end <- min(scans[scans >= end])
  }
  exit <- first_event(function(t) -1.7 + 0.5 * level(t) + 0.8 * b[i, 3], 1.2)
  until <- min(exit, max(scans))
  last <- 0
  while ((last <- first_event(function(t) -0.2 - 0.5 * arm[i] + 0.4 * level(t) + b[i, 3], 1.3, last)) <= until) {
    flares <- rbind(flares, data.frame(id = i, t = last))
  }
  people <- rbind(people, data.frame(id = i, arm = arm[i], after, end, status, until, exit = 1 * (exit == until)))
  y <- ifelse(scans <= end, rnorm(5, marker(scans), 0.4), NA)
  x <- ifelse(scans <= until, rnorm(5, level(scans), 0.4), NA)
  visits <- rbind(visits, data.frame(id = i, t = scans, y = round(y, 3), x = round(x, 3)))
}
visits <- visits[!is.na(visits$y) | !is.na(visits$x), ]

# Progression alone, with death as censoring.
sides <- with(people, Surv(ifelse(after > 0, after, NA), ifelse(status == 1, end, NA), type = "interval2"))
fit <- survreg(sides ~ arm, people)
slopes <- -cbind(rbind(diag(2), 0), c(-coef(fit), 1)) / fit$scale
keep("survreg", paste0("progression.", c("Intercept", "arm", "shape")), c(-coef(fit), 1) / fit$scale,
  sqrt(diag(slopes %*% vcov(fit) %*% t(slopes))))
keep("survreg_log_likelihood", "log_likelihood", fit$loglik[2])

# Given the marker, b is normal. The rest is summed over a Gauss-Hermite grid of that law.
covariance <- function(p) outer(exp(p[1:2]), exp(p[1:2])) * matrix(c(1, tanh(p[3]), tanh(p[3]), 1), 2)
grid_of <- function(first, second) {
  list(z = t(as.matrix(expand.grid(hermite(first)$x, hermite(second)$x))), w = c(outer(hermite(first)$w, hermite(second)$w)))
}
given_marker <- function(p, t, y, z, grid) {
  e <- y - p[1] - p[2] * t
  d <- covariance(p[4:6])
  root <- chol(z %*% d %*% t(z) + diag(exp(2 * p[3]), length(t)))
  gain <- d %*% t(z) %*% chol2inv(root)
  list(b = drop(gain %*% e) + t(chol(d - gain %*% z %*% d)) %*% grid$z,
    mass = grid$w * exp(sum(dnorm(backsolve(root, e, transpose = TRUE), log = TRUE) - log(diag(root)))))
}
own <- lapply(split(visits, visits$id), as.list)
each <- lapply(split(people, people$id), as.list)

# The integral of t^(shape - 1) shape exp(rate t) from 0, by its series, as (times, nodes).
weibull <- function(t, shape, rate) (outer(t, 0:24 + shape, "^") %*% (t(outer(rate, 0:24, "^")) * shape / (0:24 + shape) / factorial(0:24)))
small <- grid_of(5, 7)
scanned <- function(p, i) {
  v <- own[[i]]
  s <- each[[i]]
  t <- v$t[!is.na(v$y)]
  seen <- given_marker(p, t, v$y[!is.na(v$y)], cbind(1, t), small)
  shape <- exp(p[c(10, 13)])
  level <- exp(c(p[7] + p[8] * s$arm, p[11]) + outer(p[c(9, 12)], p[1] + seen$b[1, ]))
  rate <- outer(p[c(9, 12)], p[2] + seen$b[2, ])
  # The event's time runs over the interval, on nodes in t^shape. An exact one has one node.
  k <- max(s$status, 1)
  edges <- c(s$after, s$end)^shape[k]
  t <- if (s$after < s$end) (edges[1] + diff(edges) * legendre$x)^(1 / shape[k]) else s$end
  w <- if (s$after < s$end) diff(edges) * legendre$w else shape[k] * t^(shape[k] - 1)
  totals <- lapply(1:2, function(k) weibull(t, shape[k], rate[k, ]) * rep(level[k, ], each = length(t)))
  event <- if (s$status) w * exp(outer(t, rate[k, ])) * rep(level[k, ], each = length(t)) else 1
  list(mass = event * exp(-totals[[1]] - totals[[2]]) * rep(seen$mass, each = length(t)), totals = totals)
}
start <- c(0.5, 0.3, log(c(0.4, 0.8, 0.3)), 0.4, -1.4, -0.5, 0.9, log(0.8), -1.6, -0.4, log(1.4))
names <- c("y.Intercept", "y.t", "y.sigma", "sd(y.Intercept)", "sd(y.t)", "cor(y.Intercept,y.t)",
  paste0("progression.", c("Intercept", "arm", "value(y)", "shape")), paste0("death.", c("Intercept", "value(y)", "shape")))
p <- keep_maximum("scanned", names, start, function(p) sum(vapply(1:n, function(i) log(sum(scanned(p, i)$mass)), 0)), c(3:5, 10, 13), 6)
expected <- sapply(1:n, function(i) with(scanned(p, i), sapply(totals, weighted.mean, mass)))
people$progression <- round((people$status == 1) - expected[1, ], 6)
people$death <- round((people$status == 2) - expected[2, ], 6)

large <- grid_of(7, 40)
times <- split(flares$t, factor(flares$id, 1:n))
flaring <- function(p, i, on_gaps) {
  v <- own[[i]]
  s <- each[[i]]
  t <- v$t[!is.na(v$x)]
  seen <- given_marker(p, t, v$x[!is.na(v$x)], cbind(1, 0 * t), large)
  shape <- exp(p[c(10, 14)])
  rate <- p[c(9, 12)] * p[2]
  level <- c(p[7] + p[8] * s$arm, p[11]) + outer(p[c(9, 12)], p[1] + seen$b[1, ]) + outer(c(1, p[13]), seen$b[2, ])
  at <- times[[i]]
  origins <- if (on_gaps) c(0, at) else 0
  waits <- if (on_gaps) diff(c(0, at, s$until)) else s$until
  clock <- if (on_gaps) head(waits, -1) else at
  flare <- exp(level[1, ]) * sum(exp(rate[1] * origins) * weibull(waits, shape[1], rate[1]))
  exit <- exp(level[2, ]) * drop(weibull(s$until, shape[2], rate[2]))
  events <- length(at) * level[1, ] + sum(rate[1] * at + p[10] + (shape[1] - 1) * log(clock)) +
    s$exit * (level[2, ] + rate[2] * s$until + p[14] + (shape[2] - 1) * log(s$until))
  list(mass = seen$mass * exp(events - flare - exit), flare = flare)
}
start <- c(0.5, 0.3, log(c(0.4, 0.8, 0.7)), 0.4, -0.2, -0.5, 0.4, log(1.3), -1.7, 0.5, 0.8, log(1.2))
names <- c("x.Intercept", "x.t", "x.sigma", "sd(x.Intercept)", "sd(flare.frailty)", "cor(x.Intercept,flare.frailty)",
  paste0("flare.", c("Intercept", "arm", "value(x)", "shape")), paste0("exit.", c("Intercept", "value(x)", "frailty(flare)", "shape")))
for (clock in c("total", "gap")) {
  loglik <- function(p) sum(vapply(1:n, function(i) log(sum(flaring(p, i, clock == "gap")$mass)), 0))
  p <- keep_maximum(clock, names, start, loglik, c(3:5, 10, 14), 6)
  expected <- sapply(1:n, function(i) with(flaring(p, i, clock == "gap"), weighted.mean(flare, mass)))
  people[[clock]] <- round(lengths(times) - expected, 6)
}
write.csv(found, "events.estimates.csv", row.names = FALSE)
write.csv(people, "events.subjects.csv", row.names = FALSE)
write.csv(visits, "events.visits.csv", row.names = FALSE, na = "")
write.csv(flares, "events.flares.csv", row.names = FALSE)
