/* The program's own MPI job. A process that no launcher started never starts MPI. */
#ifndef TOOLS_CLI_WORLD_H
#define TOOLS_CLI_WORLD_H

/* Starts MPI and train/comm/watchdog.h, and attaches train/comm/comm.h to all ranks. Returns what
 * HalographCaller.communicator takes. Each task of a launcher that MPI does not know is a job of
 * one rank. Collective. */
const void *world_join(void);
/* Collective. Does nothing without MPI. */
void world_leave(void);

#endif
