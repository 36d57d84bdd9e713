#!/usr/bin/env bash
# One shard of a study for each task of a job array. The arguments are simlab's:
#
#   job=$(sbatch --parsable --array=0-15 sweep.sbatch spectrum=polynomial out=results/big)
#   sbatch --dependency=afterany:$job --wrap 'simlab-report results/big'
#
# Number the array from 0 without gaps. To resume, submit it again, at any size.
#SBATCH --job-name=simlab
#SBATCH --cpus-per-task=1
#SBATCH --time=04:00:00
#SBATCH --requeue
exec simlab "$@" shard="$SLURM_ARRAY_TASK_ID" shards="$SLURM_ARRAY_TASK_COUNT"
