# Writes the three andersen_gill.*.csv: run Rscript andersen_gill.R in this folder.
# The stored values are from R 4.2.2 with survival 3.5.3.
library(survival)
set.seed(4)
n <- 30
d <- data.frame(id = 1:n, entry = ifelse(1:n %% 4 == 0, 2, 0), end = sample(8:20, n, TRUE),
                site = rep(c("a", "b", "b"), 10), arm = 1:n %% 2, x = round(rnorm(n), 1))
rate <- 0.2 * exp(rnorm(n, 0, 0.8) - 0.5 * d$arm + 0.3 * d$x)
# Whole days, so that there are ties, and occurrences at the very end of follow-up.
days <- do.call(rbind, lapply(1:n, function(i) data.frame(id = i, day = (d$entry[i] + 1):d$end[i])))
days$event <- rbinom(nrow(days), 1, 1 - exp(-rate[days$id]))
long <- merge(days, d)
long$late <- long$arm * (long$day > 7)
models <- list(steady = ~ arm + x, changing = ~ arm + x + late)
rows <- NULL
for (model in names(models)) for (without in 0:n) {
  formula <- update(models[[model]], Surv(day - 1, day, event) ~ . + strata(site))
  fit <- coxph(formula, long[long$id != without, ], cluster = id, eps = 1e-12, toler.chol = 1e-14)
  rows <- rbind(rows, data.frame(model, without, term = names(coef(fit)),
                                 estimate = signif(coef(fit), 9), se = signif(sqrt(diag(vcov(fit))), 9)))
}
keep <- function(table, name)
  write.csv(table, paste0("andersen_gill.", name, ".csv"), row.names = FALSE, quote = FALSE)
keep(d, "subjects")
keep(days[days$event == 1, c("id", "day")], "occurrences")
keep(rows, "values")
