// Prints the nanoseconds that one call of a small method takes, once the runtime has optimized it.
// With an argument, it does that for each line of its input, and for a second method as well.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;

static class Calls
{
    const int Batch = 100_000;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Call(int n) => n + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Other(int n) => n + 1;

    static void CallBatch()
    {
        for (int n = 0; n < Batch; n = Call(n)) { }
    }

    static void OtherBatch()
    {
        for (int n = 0; n < Batch; n = Other(n)) { }
    }

    static double Time(Action batch, int milliseconds)
    {
        for (var warming = Stopwatch.StartNew(); warming.ElapsedMilliseconds < milliseconds;)
            batch();
        long start = Stopwatch.GetTimestamp();
        for (int round = 0; round < 30; round++)
            batch();
        return Stopwatch.GetElapsedTime(start).TotalNanoseconds / Batch / 30;
    }

    static void Main(string[] arguments)
    {
        if (arguments.Length == 0)
            Console.WriteLine(Time(CallBatch, 500));
        else
            while (Console.ReadLine() is string warming)
                Console.WriteLine($"{Time(CallBatch, int.Parse(warming))} {Time(OtherBatch, int.Parse(warming))}");
    }
}
