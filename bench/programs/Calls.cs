// Prints the nanoseconds that one call of a small method takes, once the runtime has optimized it.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;

static class Calls
{
    const int Batch = 100_000;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Call(int n) => n + 1;

    static double TimeBatch()
    {
        long start = Stopwatch.GetTimestamp();
        for (int n = 0; n < Batch; n = Call(n)) { }
        return Stopwatch.GetElapsedTime(start).TotalNanoseconds / Batch;
    }

    static void Main()
    {
        for (var warming = Stopwatch.StartNew(); warming.ElapsedMilliseconds < 500;)
            TimeBatch();
        double sum = 0;
        for (int batch = 0; batch < 30; batch++)
            sum += TimeBatch();
        Console.WriteLine(sum / 30);
    }
}
