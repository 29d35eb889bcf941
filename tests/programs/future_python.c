// Exports what an interpreter does, with a version that does not exist.
#include "spin.h"

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096], PyCode_Type[512];

int main(void)
{
    spin(0.1);
    return 0;
}
