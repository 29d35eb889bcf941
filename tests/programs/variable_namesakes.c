// With -DLIBRARY, a library that gives libc's names to variables of its own. Without, a program that is
// linked to it, and exits 0 if they can be changed. It includes no header, which leaves these names free.
int change_all(void);

#ifdef LIBRARY
int stat, sync, rename, pause, select;

int change_all(void)
{
    return ++stat + ++sync + ++rename + ++pause + ++select;
}
#else
int main(void)
{
    return change_all() == 5 ? 0 : 1;
}
#endif
