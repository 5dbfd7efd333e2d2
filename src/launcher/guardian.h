/* Sees that nothing outlives a job. On each host a guardian, which does nothing but wait, is the
 * parent of the daemon. Whichever of mpirun, daemon and guardian is killed, another cleans up. */
#pragma once

/* Remembers where the command line lies, so that `ps` can tell the three apart, and so that a
 * command that kills by mpirun's name spares the two that clean up. */
void guardian_note_arguments(int argc, char **argv);

/* Makes the job's folder and forks. Returns that folder, or NULL with errno set, in the child,
 * which is to be the daemon. The parent waits for it, sweeps, and exits. */
const char *guardian_start(const char *job_name, int from_parent);

/* Kills all descendants of this process, those that left their session or their parent too. */
void guardian_kill_descendants(void);

/* Removes the job's folder, and its files in /dev/shm. */
void guardian_remove_files(void);
