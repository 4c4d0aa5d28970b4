/* What a call changes in the process that is the caller's: the cores of its threads, OpenMP's
 * number of threads, and the treatment of subnormal numbers. Local. */
#ifndef API_PROCESS_STATE_H
#define API_PROCESS_STATE_H

typedef struct ProcessState ProcessState;

ProcessState *process_state_save(void);
/* Frees the state. A thread that was born since gets the cores of the calling one. */
void process_state_restore(ProcessState *state);

#endif
