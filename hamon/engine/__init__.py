"""What the algorithms stand on: checks, printing, threads, random numbers and the compiled loop."""
