# Runs a JAGS model on data in R's dump format. The seconds exclude compilation.
suppressMessages(library(rjags))
inits <- lapply(seq_len(option$chains), function(chain) {
  c(read.jagsdata(option$inits), .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain)
})
model <- jags.model(option$model, read.jagsdata(option$data), inits, option$chains, 0, quiet = TRUE)
print_metric("seconds", measure_cpu_seconds({
  adapt(model, option$burn, end.adaptation = TRUE, progress.bar = "none")
  remaining <- option$burn - model$iter()  # a model with nothing to adapt has run no iterations
  if (remaining > 0) update(model, remaining, progress.bar = "none")
  draws <- coda.samples(model, strsplit(option$monitor, ",")[[1]], option$draws, progress.bar = "none")
}))
write_draws(draws)
