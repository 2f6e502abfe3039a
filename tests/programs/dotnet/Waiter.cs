// Threads that wait in managed code, and one that computes, until the process is ended.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

static class Waiter
{
    static readonly object Gate = new();
    static readonly CountdownEvent Started = new(3);
    static volatile int sink;

    [DllImport("libc")]
    static extern uint sleep(uint seconds);

    [MethodImpl(NoInlining)]
    static void Locking()
    {
        Started.Signal();
        lock (Gate)
            sink++;
    }

    [MethodImpl(NoInlining)]
    static void CallingLibc()
    {
        Started.Signal();
        sink += (int)sleep(1000);
    }

    [MethodImpl(NoInlining)]
    static void Computing()
    {
        Started.Signal();
        while (true)
            sink++;
    }

    [MethodImpl(NoInlining)]
    static void Napping()
    {
        Thread.Sleep(1000_000);
        sink++;
    }

    public static void Main()
    {
        lock (Gate)
        {
            foreach (ThreadStart start in new ThreadStart[] { Locking, CallingLibc, Computing })
                new Thread(start).Start();
            Started.Wait();
            Console.WriteLine("ready");
            Napping();
        }
    }
}
