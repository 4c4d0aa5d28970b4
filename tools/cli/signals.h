/* What signals do to the program. One that is ignored, as under nohup, stays so. */
#ifndef TOOLS_CLI_SIGNALS_H
#define TOOLS_CLI_SIGNALS_H

/* Those that end the process first remove its unfinished outputs. */
void signals_catch(void);
/* After that, for train: SIGUSR1 and a first SIGTERM only ask for a stop. */
void signals_request_stop(void);

#endif
