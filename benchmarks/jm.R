# Times R's JM on the bilirubin model. Prints one "task seconds" line for each timing.
# Usage: Rscript jm.R FOLDER, where FOLDER holds subjects.csv and visits.csv.
if (!requireNamespace("JM", quietly = TRUE)) quit(status = 3)
suppressPackageStartupMessages(library(JM))

folder <- commandArgs(trailingOnly = TRUE)[1]
patients <- read.csv(file.path(folder, "subjects.csv"))
patients$died <- as.integer(patients$status == "dead")
visits <- read.csv(file.path(folder, "visits.csv"))

joint <- function(left_out = 0, ...) {
  marker <- lme(log(bili) ~ year, data = visits[visits$id != left_out, ], random = ~ year | id)
  event <- coxph(Surv(years, died) ~ drug + age, data = patients[patients$id != left_out, ], x = TRUE)
  jointModel(marker, event, timeVar = "year", method = "weibull-PH-aGH", ...)
}

clock <- function(task, work) {
  started <- sum(proc.time()[1:2])
  value <- work()
  cat(task, sum(proc.time()[1:2]) - started, "\n")
  value
}

for (round in 1:3) whole <- clock("fit", joint)
for (patient in c(1, 50, 100, 200, 300)) {
  clock("refit", function() joint(patient, init = whole$coefficients, iter.EM = 0))
}
