allot_room(allot_slurm allot_client allot_sim)
