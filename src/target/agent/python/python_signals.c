#include "target/agent/python/python_signals.h"

#include "target/agent/python/python.h"
#include "target/agent/python/python_api.h"

static int (*is_initialized)(void);
static void *(*main_interpreter)(void);
static void (*signal_received)(void *interpreter);

void python_signals_start(void)
{
    const struct cpython_runtime *runtime = python_runtime();
    if (!runtime || !cpython_has_trait(runtime->minor, CPYTHON_OVERLOOKS_SIGNALS))
        return;
    is_initialized = python_api_symbol("Py_IsInitialized");
    main_interpreter = python_api_symbol("PyInterpreterState_Main");
    if (is_initialized && main_interpreter)
        signal_received = python_api_symbol("_PyEval_SignalReceived");
}

void python_signals_recheck(void)
{
    if (signal_received && is_initialized())
        signal_received(main_interpreter());
}
