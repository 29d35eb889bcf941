// Built several times, with a function of another name each time.
#include "spin.h"

#ifndef NAME
#define NAME plugin
#endif

void NAME(double seconds)
{
    spin(seconds);
}
