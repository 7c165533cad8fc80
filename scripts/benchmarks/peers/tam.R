# TAM's point estimates at its default tolerances, and plausible values if asked.
suppressMessages(library(TAM))
table <- read_numbers()
fit_arguments <- list(resp = quote(responses), Y = select_columns(table, "x"), verbose = FALSE)
fit_arguments$group <- drop(select_columns(table, "group"))
fit_arguments$pweights <- drop(select_columns(table, "weight"))
responses <- select_columns(table, "item")
print_metric("seconds", measure_cpu_seconds({
  fit <- switch(option$model,
    rasch = do.call("tam.mml", fit_arguments),
    do.call("tam.mml.2pl", c(fit_arguments, irtmodel = toupper(option$model)))
  )
  if (!is.null(option$values)) tam.pv(fit, nplausible = option$values, verbose = FALSE)
}))
