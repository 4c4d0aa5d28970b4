/* TCP connections between rank 0 and every other rank, beside MPI. They serve
 * train/comm/watchdog.h, whose thread may not call MPI, and they close when a process dies, which
 * MPI does not tell. */
#ifndef TRAIN_COMM_LINKS_H
#define TRAIN_COMM_LINKS_H

/* Collective. Returns [ranks] sockets, with -1 where there is none: rank 0 has one to each other
 * rank, and those have one to rank 0. The caller closes and frees them. Returns NULL on all ranks,
 * after a notice, if one cannot connect. Nothing listens afterwards. */
int *links_open(void);

#endif
