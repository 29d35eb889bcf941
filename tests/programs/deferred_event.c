// Submits an NVTX event that carries its own time.
#include <nvtx3/nvToolsExtPayload.h>

int main(void)
{
    nvtxEventSubmit(NULL, NULL, 0);
    return 0;
}
