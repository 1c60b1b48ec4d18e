/* A shared object that is no gems module. */
int answer(void) { return 42; }
