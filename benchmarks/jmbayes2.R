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
  started <- sum(proc.time()[1:2])
  value <- work()
  cat(task, sum(proc.time()[1:2]) - started, "\n")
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
} else {
  steps <- lmeControl(opt = "optim", returnObject = TRUE)
  mixed <- function(response, df) {
    curve <- sprintf("~ ns(year, %d)", df)
    fixed <- as.formula(paste(response, curve))
    random <- as.formula(paste(curve, "| id"))
    eval(bquote(lme(.(fixed), visits, .(random), na.action = na.omit, control = steps)))
  }
  markers <- clock("starting_fits", function() list(
    mixed("log(bili)", 3), mixed("albumin", 3), mixed("sqrt(platelet)", 3), mixed("log(protime)", 2),
    mixed_model(hepato ~ ns(year, 2), random = ~ 1 | id, data = visits, family = binomial())
  ))
  causes <- crisk_setup(patients, statusVar = "status", censLevel = "alive", nameStrata = "cause")
  event <- coxph(Surv(years, status2) ~ (drug + age) * strata(cause), data = causes)
  forms <- list("log(bili)" = ~ value(log(bili)):cause)
  clock("posterior", function() {
    jm(event, markers, time_var = "year", functional_forms = forms, cores = 1)
  })
}
