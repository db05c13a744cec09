# Times R's VAJointSurv on bilirubin and albumin, with its Hessian. Prints "fit seconds" lines.
# Usage: Rscript vajointsurv.R FOLDER, where FOLDER holds the PBC data.
if (!requireNamespace("VAJointSurv", quietly = TRUE)) quit(status = 3)
suppressPackageStartupMessages(library(VAJointSurv))
folder <- commandArgs(trailingOnly = TRUE)[1]
patients <- transform(read.csv(file.path(folder, "subjects.csv")), died = as.integer(status == "dead"))
visits <- read.csv(file.path(folder, "visits.csv"))

on_a_line <- function(response) {
  rows <- data.frame(id = visits$id, year = visits$year, response)
  marker_term(response ~ 1, id = id, data = rows,
    time_fixef = poly_term(year, degree = 1L, raw = TRUE),
    time_rng = poly_term(year, degree = 1L, raw = TRUE, intercept = TRUE))
}
weibull <- surv_term(Surv(years, died) ~ drug + age, id = id, data = patients,
  time_fixef = poly_term(years, degree = 1L, raw = TRUE, use_log = TRUE))
fit <- function() {
  markers <- lapply(list(log(visits$bili), visits$albumin), on_a_line)
  joint <- joint_ms_ptr(markers = markers, survival_terms = weibull, max_threads = 1L)
  best <- joint_ms_opt(joint, joint_ms_start_val(joint), max_it = 10000L, cg_tol = 0.2, c2 = 0.1, gr_tol = 0.1)
  joint_ms_hess(joint, best$par)
}
for (round in 1:3) cat("fit", sum(system.time(fit())[1:2]), "\n")
