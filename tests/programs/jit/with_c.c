/* The C of with_c.go. */
long fromC(long count);

long spin_in_c(long count)
{
    volatile long sum = 0;
    for (long i = 0; i < count; i++)
        sum += i;
    return sum;
}

long call_back(long count)
{
    return fromC(count) + 1;
}
