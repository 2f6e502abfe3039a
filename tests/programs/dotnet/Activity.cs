// Plays scenes of allocations, collections, exceptions and contention, and prints the runtime's
// own figures for them as JSON. With "wait" among the scenes, it reads a line there.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Demo;

class Node
{
    public Node Next;
    public long A = 1, B = 2, C = 3;
}

class SoldOutException : Exception
{
    public SoldOutException() : base("a private message") { }
}

static class Activity
{
    static object kept;
    static readonly object gate = new();
    static readonly SortedDictionary<string, long> figures = new();

    static void Count(string name, long amount) =>
        figures[name] = figures.GetValueOrDefault(name) + amount;

    static void Weigh(string name, Action allocate)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        allocate();
        Count(name, GC.GetAllocatedBytesForCurrentThread() - before);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Nodes()
    {
        for (int i = 0; i < 5_000_000; i++)
            kept = new Node();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Buffers()
    {
        for (int i = 0; i < 100_000; i++)
            kept = new byte[1000 + i % 3000];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Tables()
    {
        for (int i = 0; i < 200; i++)
            kept = new double[100_000];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Induce(bool blocking)
    {
        GC.Collect(2, GCCollectionMode.Forced, blocking);
        kept = gate;
    }

    // A large live heap makes each collection long.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Collect(bool blocking)
    {
        Node list = null;
        for (int i = 0; i < 500_000; i++)
            list = new Node { Next = list };
        for (int i = 0; i < 20; i++)
        {
            Induce(blocking);
            Thread.Sleep(blocking ? 0 : 15);
        }
        GC.KeepAlive(list);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Order(int depth)
    {
        if (depth == 0)
            throw new SoldOutException();
        Order(depth - 1);
        kept = gate;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Measure(string text) => text.Length;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Throw(int count)
    {
        for (int i = 0; i < count; i++)
            try { Order(2); } catch (SoldOutException) { }
        for (int i = 0; i < 30; i++)
            try { Measure(null); } catch (NullReferenceException) { }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Queue()
    {
        long before = Stopwatch.GetTimestamp();
        lock (gate)
            Count("contended", Stopwatch.GetTimestamp() - before);
    }

    static void Contend(int milliseconds)
    {
        var held = new SemaphoreSlim(0);
        var passed = new SemaphoreSlim(0);
        new Thread(() =>
        {
            for (; ; passed.Wait())
                lock (gate)
                {
                    held.Release();
                    Thread.Sleep(milliseconds);
                }
        }) { Name = "Holder", IsBackground = true }.Start();
        for (int i = 0; i < 5; i++)
        {
            held.Wait();
            Queue();
            if (i < 4)
                passed.Release();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Spin()
    {
        while (Volatile.Read(ref kept) != figures) { }
    }

    static void Main(string[] scenes)
    {
        long allocated = 0;
        TimeSpan paused = default;
        foreach (string scene in scenes)
            switch (scene)
            {
                case "wait":
                    Console.WriteLine("ready");
                    Console.ReadLine();
                    allocated = GC.GetTotalAllocatedBytes(true);
                    paused = GC.GetTotalPauseDuration();
                    break;
                case "allocate":
                    Weigh("Demo.Node", Nodes);
                    Weigh("System.Byte[]", Buffers);
                    Weigh("System.Double[]", Tables);
                    break;
                case "spin":
                    new Thread(Spin) { Name = "Spinner", IsBackground = true }.Start();
                    break;
                case "collect": Collect(true); break;
                case "background": Collect(false); break;
                case "throw": Throw(200); break;
                case "deep": try { Order(150); } catch (SoldOutException) { } break;
                case "crash": Order(0); break;
                case "contend": Contend(60); break;
                case "deadlock": Contend(Timeout.Infinite); break;
            }
        Count("allocated", GC.GetTotalAllocatedBytes(true) - allocated);
        Count("paused", (GC.GetTotalPauseDuration() - paused).Ticks * 100);
        var pairs = new List<string>();
        foreach (var (name, amount) in figures)
            pairs.Add($"\"{name}\": {amount}");
        Console.WriteLine("{" + string.Join(", ", pairs) + "}");
    }
}
