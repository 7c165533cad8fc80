"""Run a command under a limit on CPU seconds, and print its exit status and resource usage.

Usage: launcher.py CPU_LIMIT COMMAND...

A child's peak memory starts from its parent's, so this parent process imports almost nothing.
"""

import os
import resource
import sys
import time

cpu_limit = int(sys.argv[1])
command = sys.argv[2:]
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_CPU, (cpu_limit, cpu_limit + 1))
start_time = time.perf_counter()
_, wait_status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
wall_seconds = time.perf_counter() - start_time
exit_status = os.waitstatus_to_exitcode(wait_status)
peak_megabytes = usage.ru_maxrss * 1024 / 1e6
print(f"\n{exit_status} {usage.ru_utime + usage.ru_stime} {wall_seconds} {peak_megabytes}")
