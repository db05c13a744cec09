# Times R's mmrm by maximum likelihood, with the plain standard errors that cost it least.
# Prints one "task value" line for each timing, in processor seconds, and for each estimate.
# Usage: Rscript mmrm.R FOLDER REPEATS, where FOLDER holds visits.csv.
if (!requireNamespace("mmrm", quietly = TRUE)) quit(status = 3)
library(mmrm)

arguments <- commandArgs(trailingOnly = TRUE)
trial <- read.csv(file.path(arguments[1], "visits.csv"))
trial <- transform(trial, id = factor(id), visit = factor(t))

for (round in seq_len(as.integer(arguments[2]))) {
  used <- system.time(
    fit <- mmrm(y ~ base + visit * arm + us(visit | id), trial, reml = FALSE, method = "Residual",
                vcov = "Asymptotic")
  )
  cat("fit", used[["user.self"]] + used[["sys.self"]], "\n")
}

covariance <- unname(VarCorr(fit))
pairs <- combn(levels(trial$visit), 2, paste, collapse = ",")
values <- c(coef(fit), sqrt(diag(covariance)), cov2cor(covariance)[lower.tri(covariance)])
terms <- sub("visit(\\d+)", "C(t)[\\1]", gsub("[()]", "", names(coef(fit))))
names <- c(terms, sprintf("sigma[%s]", levels(trial$visit)), sprintf("rho[%s]", pairs))
cat(sprintf("y.%s %.10g\n", names, values), sprintf("log_likelihood %.10g\n", logLik(fit)), sep = "")
