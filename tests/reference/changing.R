# Writes changing.*.csv. Run from this folder: Rscript changing.R
library(survival)
library(splines)
found <- NULL
keep <- function(model, parameter, estimate, se = NA) {
  found <<- rbind(found, data.frame(model, parameter, estimate = unname(estimate), se = unname(se)))
}
keep_fit <- function(model, names, fit) {
  keep(model, paste0("death.", names), coef(fit), sqrt(diag(vcov(fit))))
}

# The Stanford heart transplants, on the counting-process rows that survival ships.
rows <- transform(heart, transplant = as.integer(transplant == "1"))
split_at <- function(cuts) survSplit(Surv(start, stop, event) ~ ., rows, cut = cuts)
pieces <- transform(split_at(c(30, 100, 200)), piece = cut(stop, c(0, 30, 200, Inf)))
pieces <- transform(pieces, exposure = stop - start, late = surgery * (stop > 100))
bases <- paste0("baseline", 1:3)
keep_fit("piecewise", c(bases, "age", "surgery", "transplant"),
  glm(event ~ 0 + piece + age + surgery + transplant + offset(log(exposure)), poisson, pieces))
keep_fit("step", c(bases, "age", "surgery", "transplant", "surgery:I(time > 100)", "age:transplant"),
  glm(event ~ 0 + piece + age + surgery + transplant + late + age:transplant +
    offset(log(exposure)), poisson, pieces))

# A smooth effect: one row for the middle of each half day, and one of no length for each death.
basis <- ns(rows$stop[rows$event == 1], 2)
fine <- split_at(seq(0.5, 1800, 0.5))
fine <- rbind(transform(fine, t = (start + stop) / 2, exposure = stop - start, event = 0),
  transform(fine[fine$event == 1, ], t = stop, exposure = 1e-7))
fine$piece <- cut(fine$t, c(0, 30, 200, Inf))
smooth <- suppressWarnings(glm(event ~ 0 + piece + age + transplant + I(age * predict(basis, t)) +
  offset(log(exposure)), poisson, fine, start = c(-5, -6, -7, 0, 0, 0, 0)))
splines <- sprintf("age:ns(time, 2)[%d]", 1:2)
keep_fit("spline", c(bases, "age", "transplant", splines), smooth)

# Cox models without each subject in turn. The offset changes with the transplant.
cox <- function(data) {
  coxph(Surv(start, stop, event) ~ age + transplant + surgery + late + first + second +
    offset(transplant * year / 10), data)
}
sets <- transform(split_at(unique(rows$stop[rows$event == 1])), late = surgery * (stop > 100))
sets[c("first", "second")] <- sets$age * predict(basis, sets$stop)
whole <- cox(sets)
names <- c("age", "transplant", "surgery", "surgery:I(time > 100)", splines)
keep_fit("cox", names, whole)
shifts <- lapply(unique(sets$id), function(subject) {
  shift <- (coef(cox(sets[sets$id != subject, ])) - coef(whole)) / sqrt(diag(vcov(whole)))
  data.frame(subject, parameter = paste0("death.", names), shift = round(unname(shift), 6))
})
write.csv(do.call(rbind, shifts), "changing.deletions.csv", row.names = FALSE)

# A trial with a marker. A switch moves the marker and the hazard, which follows the marker as it
# was 0.3 earlier. The arm's effect and the association both change at 1.5.
set.seed(18)
n <- 120
people <- data.frame(id = 1:n, arm = rep(0:1, n / 2))
switched <- sample(c(seq(0.5, 2.5, 0.5), Inf), n, TRUE, c(rep(0.12, 5), 0.4))
truth <- c(0.5, 0.3, -0.6, log(0.4), log(0.8), log(0.3), 0.3, -1.9, log(1.2), -0.8, 0.9, 0.5, 0.9, -0.5)
# Less the Weibull's own part, as (times, nodes). `b` is (2, nodes), and `on` the switch's time.
log_hazard <- function(p, arm, on, t, b) {
  s <- pmax(t - 0.3, 0)
  marker <- p[1] + p[2] * s + p[3] * (s > on) + cbind(1, s) %*% b
  p[8] + arm * (p[10] + p[11] * (t > 1.5)) + p[12] * (t > on) + (p[13] + p[14] * (t > 1.5)) * marker
}
# Every jump is at a multiple of 0.1. Each such cell has two Gauss points in t^shape.
cumulative <- function(p, arm, on, from, to, b) {
  cuts <- (1:40) / 10
  edges <- c(from, cuts[cuts > from & cuts < to], to)^exp(p[9])
  width <- rep(diff(edges), each = 2)
  u <- rep(head(edges, -1), each = 2) + width * (0.5 + c(-1, 1) / sqrt(12))
  drop((width / 2) %*% exp(log_hazard(p, arm, on, u^exp(-p[9]), b)))
}
covariance <- function(p) outer(exp(p[5:6]), exp(p[5:6])) * matrix(c(1, tanh(p[7]), tanh(p[7]), 1), 2)
visits <- NULL
for (i in 1:n) {
  b <- t(chol(covariance(truth))) %*% rnorm(2)
  needed <- rexp(1)
  gap <- function(t) cumulative(truth, people$arm[i], switched[i], 0, t, b) - needed
  censoring <- round(runif(1, 2, 4), 3)
  people$died[i] <- as.integer(gap(censoring) > 0)
  people$end[i] <- if (people$died[i]) round(uniroot(gap, c(1e-9, censoring))$root, 4) else censoring
  t <- seq(0, people$end[i], 0.5)
  on <- as.integer(t >= switched[i])
  y <- rnorm(length(t), truth[1] + b[1] + (truth[2] + b[2]) * t + truth[3] * on, 0.4)
  visits <- rbind(visits, data.frame(id = i, t, on, y = round(y, 3)))
}
write.csv(merge(visits, people), "changing.trial.csv", row.names = FALSE)

# Given the marker, b is normal. The rest is summed over a 9 by 9 Gauss-Hermite grid of that law.
jacobi <- eigen(outer(1:9, 1:9, function(i, j) (abs(i - j) == 1) * sqrt(pmin(i, j))))
grid <- t(as.matrix(expand.grid(jacobi$values, jacobi$values)))
weights <- c(outer(jacobi$vectors[1, ]^2, jacobi$vectors[1, ]^2))
own <- lapply(split(visits, visits$id), as.matrix)
given_marker <- function(p, v) {
  z <- cbind(1, v[, "t"])
  e <- v[, "y"] - p[1] - p[2] * v[, "t"] - p[3] * v[, "on"]
  d <- covariance(p)
  root <- chol(z %*% d %*% t(z) + diag(exp(2 * p[4]), nrow(v)))
  gain <- d %*% t(z) %*% chol2inv(root)
  list(b = drop(gain %*% e) + t(chol(d - gain %*% z %*% d)) %*% grid,
    log = sum(dnorm(backsolve(root, e, transpose = TRUE), log = TRUE) - log(diag(root))))
}
# The subject's likelihood at each node, and its cumulative hazard there.
at_nodes <- function(p, i) {
  seen <- given_marker(p, own[[i]])
  end <- people$end[i]
  total <- cumulative(p, people$arm[i], switched[i], 0, end, seen$b)
  event <- drop(log_hazard(p, people$arm[i], switched[i], end, seen$b)) + p[9] + expm1(p[9]) * log(end)
  list(mass = weights * exp(seen$log + people$died[i] * event - total), total = total)
}
deviance <- function(p) -sum(vapply(1:n, function(i) log(sum(at_nodes(p, i)$mass)), 0))
best <- nlminb(truth, deviance, scale = c(12, 20, 15, 25, 12, 8, 6, rep(5, 7)))
p <- best$par
errors <- sqrt(diag(solve(optimHess(p, deviance))))
logs <- c(4:6, 9)
natural <- replace(replace(p, logs, exp(p[logs])), 7, tanh(p[7]))
errors <- errors * replace(replace(rep(1, 14), logs, natural[logs]), 7, 1 - natural[7]^2)
keep("joint", c("y.Intercept", "y.t", "y.on", "y.sigma", "sd(y.Intercept)", "sd(y.t)",
  "cor(y.Intercept,y.t)", paste0("death.", c("Intercept", "shape", "arm", "arm:I(time > 1.5)", "on",
  "value(y,lag=0.3)", "value(y,lag=0.3):I(time > 1.5)"))), natural, errors)
keep("joint_log_likelihood", "log_likelihood", -best$objective)
write.csv(found, "changing.estimates.csv", row.names = FALSE)

# At those estimates: the martingale residual, and the risk from 1 to 2.5 with no later switch.
each <- lapply(1:n, function(i) {
  nodes <- at_nodes(p, i)
  b <- given_marker(p, own[[i]][own[[i]][, "t"] <= 1, , drop = FALSE])$b
  on <- if (switched[i] <= 1) switched[i] else Inf
  free <- function(t) sum(weights * exp(-cumulative(p, people$arm[i], on, 0, t, b)))
  data.frame(subject = i, martingale = people$died[i] - weighted.mean(nodes$total, nodes$mass),
    risk = if (people$end[i] > 1) 1 - free(2.5) / free(1) else NA)
})
write.csv(round(do.call(rbind, each), 6), "changing.subjects.csv", row.names = FALSE)
