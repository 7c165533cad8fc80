"""The exit statuses of the commands. Above 128 they follow the shell: 128 + the signal number."""

EXIT_INVALID_INPUT = 2
EXIT_NOT_CONVERGED = 3
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141
