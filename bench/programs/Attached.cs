// For each line of its input, prints the nanoseconds that one call takes, of each of two methods.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

static class Attached
{
    const int Batch = 10_000;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Chosen(int n) => n + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Other(int n) => n + 1;

    static void CallChosen()
    {
        for (int n = 0; n < Batch; n = Chosen(n)) { }
    }

    static void CallOther()
    {
        for (int n = 0; n < Batch; n = Other(n)) { }
    }

    // The pauses let the runtime optimize it.
    static double BestTime(Action batch)
    {
        for (int round = 0; round < 100; round++, Thread.Sleep(4))
            batch();
        double best = double.MaxValue;
        for (int round = 0; round < 7; round++)
        {
            long start = Stopwatch.GetTimestamp();
            for (int i = 0; i < 30; i++)
                batch();
            best = Math.Min(best, Stopwatch.GetElapsedTime(start).TotalNanoseconds / Batch / 30);
        }
        return best;
    }

    static void Main()
    {
        while (Console.ReadLine() != null)
            Console.WriteLine($"{BestTime(CallChosen)} {BestTime(CallOther)}");
    }
}
