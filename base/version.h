#ifndef BASE_VERSION_H
#define BASE_VERSION_H

#include "include/halograph.h"

#endif
