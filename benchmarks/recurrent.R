# Times R's JMbayes2, with its default sampler settings and starting fits, on the colorectal trial.
# Its frailty is independent of the marker's effects, and the marker has no floor.
# Usage: Rscript recurrent.R FOLDER
if (!requireNamespace("JMbayes2", quietly = TRUE)) quit(status = 3)
suppressPackageStartupMessages(library(JMbayes2))
table_of <- function(name) read.csv(file.path(commandArgs(trailingOnly = TRUE)[1], paste0(name, ".csv")))
patients <- transform(table_of("subjects"), who.PS = factor(who.PS))
visits <- subset(merge(table_of("visits"), patients), year <= years + 1e-6)
visits <- visits[order(visits$id, visits$year), ]
lesions <- table_of("lesions")
spells <- function(i) {
  seen <- sort(lesions$year[lesions$id == patients$id[i]])
  rows <- data.frame(patients[i, ], tstart = c(0, seen, 0), tstop = c(seen, rep(patients$years[i], 2)),
    status = c(seen * 0 + 1, 0, patients$death[i]), process = rep(c("Rec", "Ter"), c(length(seen) + 1, 1)), row.names = NULL)
  rows[rows$tstop > rows$tstart, ]
}
rows <- transform(do.call(rbind, lapply(seq_len(nrow(patients)), spells)), process = factor(process))
spent <- system.time({
  marker <- lme(tumor.size ~ year * treatment + age + who.PS, visits, ~ year | id)
  events <- coxph(Surv(tstart, tstop, status) ~ (treatment + age + who.PS) * strata(process), rows)
  jm(events, marker, time_var = "year", recurrent = "calendar", functional_forms = ~ value(tumor.size):process, cores = 1)
})
cat("fit", spent[["user.self"]] + spent[["sys.self"]], "\n")
