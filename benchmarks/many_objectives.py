"""What doubling the population and the budget costs a search with six objectives."""

from benchmarks._shared import scratch, timed_command

OBJECTIVES = "accuracy,ild,fairness,arp,serendipity,prompt_length"

if __name__ == "__main__":
    before = None
    for population in (10, 20, 40, 80):
        with scratch() as folder:
            sizes = ("--population", population, "--budget", 210 * population, "--test-users", 20)
            run = timed_command("evolve", "--data", "synthetic", "--objectives", OBJECTIVES, *sizes, "--out", folder)
        growth = f", {run.cpu_seconds / before:.2f} times the last" if before else ""
        print(f"Population {population}: {run.cpu_seconds:.1f} s of CPU{growth}", flush=True)
        before = run.cpu_seconds
