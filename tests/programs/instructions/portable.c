/* Has what compilers put among ARM's instructions: a branch table, constants and conditions. */
int report(int value);

__attribute__((noinline)) static int helper(int value)
{
    return report(value) + 1;
}

int work(int *values, int count, double scale)
{
    int sum = 0;
    for (int i = 0; i < count; i++) {
        switch (values[i] & 7) {
        case 0:
            sum += helper(i);
            break;
        case 1:
            sum ^= report(sum);
            break;
        case 2:
            sum = (int)(sum * scale * 1.2345678);
            break;
        case 3:
            sum += __atomic_fetch_add(values, i, __ATOMIC_SEQ_CST);
            break;
        case 4:
            sum = sum > i ? sum - count : sum + 3;
            break;
        default:
            __atomic_compare_exchange_n(values, &sum, i, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
        }
    }
    values[0] = sum;
    return sum;
}
