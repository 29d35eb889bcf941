// What jit_client.c pretends to have generated. It refers to nothing, so its code can be copied anywhere.
void generated_kernel(long steps, void (*callback)(void))
{
    for (volatile long i = 0; i < steps; i++) { // the hot line
    }
    callback();
}
