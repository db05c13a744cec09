# Writes a fit from R's JM as a file for jmreport's `estimates.file`.
#
#   source("from_jm.R")
#   write_jmreport_estimates(fit, "estimates.csv", endpoint = "bilirubin", event = "death")
#
# `endpoint` and `event` are the names in the spec. R calls a factor's column `sexm` where jmreport
# calls it `sex[m]`, so give those as `rename = c(sexm = "sex[m]")`.
write_jmreport_estimates <- function(fit, file, endpoint, event, rename = character()) {
  if (!startsWith(fit$method, "weibull-PH")) stop("Fit with method = 'weibull-PH-aGH'.")
  if (!is.null(fit$interFact$value) || !is.null(fit$interFact$slope) || fit$y$lag != 0) {
    stop("Fits with interFact or lag cannot be written.")
  }
  rename <- c(rename, "(Intercept)" = "Intercept")
  ours <- function(prefix, columns) {
    paste0(prefix, ".", ifelse(columns %in% names(rename), rename[columns], columns))
  }
  rows <- function(parameter, estimate, se = NA) {
    if (length(estimate)) data.frame(parameter, estimate = unname(estimate), se = unname(se))
  }
  found <- fit$coefficients
  errors <- sqrt(diag(vcov(fit)))
  effects <- ours(endpoint, colnames(fit$x$Z))
  covariance <- if (ncol(found$D) < length(effects)) diag(c(found$D)) else found$D
  pairs <- which(upper.tri(covariance), arr.ind = TRUE)
  table <- rbind(
    rows(ours(endpoint, names(found$betas)), found$betas, errors[paste0("Y.", names(found$betas))]),
    rows(ours(endpoint, "sigma"), found$sigma),
    rows(sprintf("sd(%s)", effects), sqrt(diag(covariance))),
    rows(sprintf("cor(%s,%s)", effects[pairs[, 1]], effects[pairs[, 2]]), cov2cor(covariance)[pairs]),
    rows(ours(event, names(found$gammas)), found$gammas, errors[paste0("T.", names(found$gammas))]),
    rows(sprintf("%s.value(%s)", event, endpoint), found$alpha, errors["T.alpha"]),
    rows(sprintf("%s.slope(%s)", event, endpoint), found$Dalpha, errors["T.alpha.s"]),
    rows(ours(event, "shape"), found$sigma.t)
  )
  write.csv(table, file, row.names = FALSE, na = "")
}
