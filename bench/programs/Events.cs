// Does nothing but allocate, throw or contend, and prints its CPU time for each operation, in ns.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

static class Events
{
    static object kept;
    static readonly object gate = new();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Allocate()
    {
        for (int i = 0; i < 30_000_000; i++)
            kept = new byte[40];
        return 30_000_000;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail() => throw new InvalidOperationException("no");

    static long Throw()
    {
        for (int i = 0; i < 30_000; i++)
            try { Fail(); } catch (InvalidOperationException) { }
        return 30_000;
    }

    static long Contend()
    {
        var threads = new Thread[4];
        for (int i = 0; i < threads.Length; i++)
            (threads[i] = new Thread(() =>
            {
                for (int round = 0; round < 5000; round++)
                    lock (gate)
                        Thread.SpinWait(100);
            })).Start();
        foreach (Thread thread in threads)
            thread.Join();
        return 4 * 5000;
    }

    static void Main(string[] words)
    {
        using Process self = Process.GetCurrentProcess();
        // A sample has to meet managed code before all sessions begin.
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < 50;) { }
        Thread.Sleep(300);
        TimeSpan before = self.TotalProcessorTime;
        long count = words[0] switch { "allocate" => Allocate(), "throw" => Throw(), _ => Contend() };
        self.Refresh();
        Console.WriteLine((self.TotalProcessorTime - before).TotalNanoseconds / count);
    }
}
