/* Native code between two managed methods of Counted.cs. */
int each(int count, int (*callback)(int));

int each(int count, int (*callback)(int))
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += callback(i);
    return sum;
}
