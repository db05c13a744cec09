# Rscript fit_with_jm.R ROOT FILE: fits the bilirubin model with JM, and writes its estimates.
if (!requireNamespace("JM", quietly = TRUE)) quit(status = 3)
suppressPackageStartupMessages(library(JM))
root <- commandArgs(trailingOnly = TRUE)[1]
source(file.path(root, "scripts/from_jm.R"))
patients <- read.csv(file.path(root, "studies/pbc/data/subjects.csv"))
visits <- read.csv(file.path(root, "studies/pbc/data/visits.csv"))
marker <- lme(log(bili) ~ year, data = visits, random = ~ year | id)
event <- coxph(Surv(years, status == "dead") ~ drug + age, data = patients, x = TRUE)
fit <- jointModel(marker, event, timeVar = "year", method = "weibull-PH-aGH")
write_jmreport_estimates(fit, commandArgs(trailingOnly = TRUE)[2], "bilirubin", "death")
cat(logLik(fit))
