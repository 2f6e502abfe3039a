/* The python command as it is where the interpreter is a shared library. */
int Py_BytesMain(int count, char **words);

int main(int count, char **words)
{
    volatile int status = Py_BytesMain(count, words);
    return status;
}
