# Writes curves.csv. Run from this folder: Rscript curves.R
library(survival)
found <- NULL
keep <- function(model, arm, time, value, at_risk = NA) {
  found <<- rbind(found, data.frame(model, arm, time, value, at_risk))
}
trial <- read.csv("events.subjects.csv")
residents <- subset(read.csv("../../studies/channing/data/subjects.csv"), exit > entry)
for (k in 0:1) {
  own <- trial[trial$arm == k, ]
  at <- summary(survfit(Surv(end, factor(status)) ~ 1, own), times = c(0.5, 1, 1.5, 2))
  keep("competing", k, at$time, at$pstate[, 3], at$n.risk[, 1])
  # Death is taken as censoring. The estimate is unique at the end of an interval.
  within <- with(own, Surv(ifelse(status == 1, after, end), ifelse(status == 1, end, NA), type = "interval2"))
  ends <- quantile(own$end[own$status == 1], 1:4 / 5, type = 1, names = FALSE)
  keep("intervals", k, ends, summary(survfit(within ~ 1), times = ends)$surv)
  times <- c(850, 900, 1000, 1100)
  own <- residents[residents$male == k, ]
  late <- summary(survfit(Surv(pmax(entry, 840), exit, died) ~ 1, own[own$exit > 840, ]), times = times)
  keep("late_entry", k, times, late$surv, sapply(times, function(t) sum(own$entry < t & own$exit >= t)))
  level <- levels(cgd$treat)[k + 1]
  counts <- summary(survfit(Surv(tstart, tstop, status) ~ 1, cgd[cgd$treat == level, ]), times = 1:3 * 100)
  keep("recurrent", level, counts$time, counts$cumhaz, counts$n.risk)
}
write.csv(found, "curves.csv", row.names = FALSE)
