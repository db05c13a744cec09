# Times R's JMbayes2 with its default sampler settings. Prints one "task value" line for each figure.
# Usage: Rscript jmbayes2.R FOLDER bilirubin|five_markers, where FOLDER holds the PBC data.
if (!requireNamespace("JMbayes2", quietly = TRUE)) quit(status = 3)
suppressPackageStartupMessages(library(JMbayes2))
given <- commandArgs(trailingOnly = TRUE)
patients <- read.csv(file.path(given[1], "subjects.csv"))
patients$died <- as.integer(patients$status == "dead")
visits <- merge(read.csv(file.path(given[1], "visits.csv")), patients)
visits <- visits[order(visits$id, visits$year), ]

clock <- function(task, work) {
  started <- proc.time()[["elapsed"]]
  value <- work()
  cat(task, proc.time()[["elapsed"]] - started, "\n")
  invisible(value)
}

if (given[2] == "bilirubin") {
  marker <- lme(log(bili) ~ year, data = visits, random = ~ year | id)
  event <- coxph(Surv(years, died) ~ drug + age, data = patients)
  fit <- clock("posterior", function() jm(event, marker, time_var = "year", cores = 1))
  # The spline baseline is left out, since our model has no like parameters.
  shared <- fit$mcmc[c("betas1", "sigmas", "D", "gammas", "alphas")]
  cat("least_ess", min(unlist(lapply(shared, coda::effectiveSize))), "\n")
  known <- transform(subset(visits, years > 5 & year <= 5), years = 5, died = 0)
  for (round in 1:3) {
    clock("predict_200", function() {
      predict(fit, known, process = "event", times = 8, n_samples = 200, cores = 1)
    })
  }
}
