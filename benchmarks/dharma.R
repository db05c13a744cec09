# Seconds for a fit and its residual checks with refits, over lme4 and over glmmTMB.
for (package in c("DHARMa", "lme4", "glmmTMB")) {
  if (!suppressMessages(requireNamespace(package, quietly = TRUE))) quit(status = 3)
}
arguments <- commandArgs(trailingOnly = TRUE)
study <- arguments[1]
visits <- read.csv(arguments[2])
refits <- as.integer(arguments[3])

# glmmTMB cannot refit a formula that transforms a column.
if (study == "epilepsy") visits$log_base <- log(visits$base)
seizures <- seizures ~ log_base + progabide + period + (1 | id)
severe <- severe ~ month * terbinafine + (1 | id)
fits <- list(
  epilepsy = list(
    lme4 = function() lme4::glmer.nb(seizures, visits),
    glmmTMB = function() glmmTMB::glmmTMB(seizures, visits, glmmTMB::nbinom2)
  ),
  toenail = list(
    lme4 = function() lme4::glmer(severe, visits, binomial),
    glmmTMB = function() glmmTMB::glmmTMB(severe, visits, binomial)
  )
)[[study]]

# Our population residuals redraw the random effects, which DHARMa from 0.5 does only if asked.
if (packageVersion("DHARMa") < "0.5.0") stop("This needs DHARMa 0.5 or later.")

for (package in names(fits)) {
  time <- system.time(suppressMessages(suppressWarnings({
    simulated <- DHARMa::simulateResiduals(
      fits[[package]](),
      n = refits, simulateREs = "unconditional", refit = TRUE
    )
    DHARMa::testUniformity(simulated, plot = FALSE)
    DHARMa::testDispersion(simulated, plot = FALSE)
  })))
  stopifnot(ncol(simulated$refittedResiduals) == refits, !anyNA(simulated$scaledResiduals))
  cat(package, sum(time[1:2]), "\n")
}
