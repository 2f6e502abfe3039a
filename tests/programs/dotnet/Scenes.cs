// `Scenes SCENE SECONDS` spends that much CPU time in one known stack. 0 means until it is ended.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Demo;

public class Box<T>
{
    public class Lid
    {
        [MethodImpl(NoInlining)]
        public static long Open<U>(T first, U second) => Scenes.Leaf(200_000) + 1;
    }
}

public static class Scenes
{
    static long sink;

    // Optimized, it has no frame of its own.
    [MethodImpl(NoInlining)]
    public static long Leaf(long count)
    {
        long state = count;
        for (long i = 0; i < count; i++)
            state = state * 31 + (state >> 7);
        return state;
    }

    [MethodImpl(NoInlining)]
    static long Tiny(long value) => value * 3 + 1;

    [MethodImpl(NoInlining)]
    static long Small(long value) => Tiny(value) + 1;

    // Most samples fall into prologues, epilogues and stubs.
    [MethodImpl(NoInlining)]
    static void Calls()
    {
        for (int i = 0; i < 100_000; i++)
            sink += Small(i);
    }

    // Called once, so the runtime replaces it on the stack.
    [MethodImpl(NoInlining)]
    static void Replaced()
    {
        for (int i = 0; i < 20_000_000; i++)
            sink += i % 1000 == 0 ? Leaf(2000) : i;
    }

    // Short calls to replace on the stack. Their lengths vary, so that samples meet their ends.
    [MethodImpl(NoInlining)]
    static void Replacing()
    {
        for (int i = 0; i < 20_000; i++)
            sink += Leaf(200 + (sink & 63));
    }

    [MethodImpl(NoInlining)]
    static long Recurse(int depth) => depth == 0 ? Leaf(200_000) : Recurse(depth - 1) + 1;

    static async Task Awaiting()
    {
        await Task.Yield();
        sink += Leaf(2_000_000);
    }

    static IEnumerable<long> Yielding()
    {
        yield return Leaf(200_000);
    }

    [MethodImpl(NoInlining)]
    static void Closures(int count)
    {
        [MethodImpl(NoInlining)]
        long Local() => Leaf(count) + 1;
        Func<long> lambda = [MethodImpl(NoInlining)] () => Local() + 1;
        sink += lambda();
    }

    [MethodImpl(NoInlining)]
    static void Generics() =>
        sink += Box<int>.Lid.Open(1, "text") + Box<string>.Lid.Open("text", new List<int>());

    [DllImport("libc")]
    static extern unsafe void qsort(int* items, nuint count, nuint size,
                                    delegate* unmanaged<int*, int*, int> compare);

    [UnmanagedCallersOnly]
    static unsafe int Compare(int* a, int* b) => Leaf(5000) == 0 ? 0 : *a - *b;

    [MethodImpl(NoInlining)]
    static unsafe void Native()
    {
        int* items = stackalloc int[] { 5, 3, 8, 1, 9, 2, 7 };
        qsort(items, 7, sizeof(int), &Compare);
    }

    static readonly FileStream Zeros = new("/dev/zero", FileMode.Open, FileAccess.Read);
    static readonly byte[] Block = new byte[1 << 22];

    [MethodImpl(NoInlining)]
    static void Kernel() => sink += Zeros.Read(Block);

    // Framework code, which is precompiled.
    [MethodImpl(NoInlining)]
    static void Library() => sink += decimal.Parse("12345.678").ToString("N5").Length;

    // Faults, exceptions and collections, all of which the runtime does with signals or stacks.
    [MethodImpl(NoInlining)]
    static void Faults()
    {
        try
        {
            sink += (sink == -1 ? "" : null).Length;
        }
        catch (NullReferenceException)
        {
            sink += Leaf(10_000);
        }
        finally
        {
            sink += new byte[50_000].Length;
        }
    }

    static readonly Dictionary<string, Action> All = new()
    {
        ["calls"] = Calls,
        ["replaced"] = Replaced,
        ["replacing"] = Replacing,
        ["recurse"] = () => sink += Recurse(5),
        ["async"] = () => Awaiting().Wait(),
        ["iterator"] = () => sink += Yielding().Sum(),
        ["closures"] = () => Closures(200_000),
        ["generics"] = Generics,
        ["native"] = Native,
        ["kernel"] = Kernel,
        ["library"] = Library,
        ["faults"] = Faults,
    };

    [MethodImpl(NoInlining)]
    static void Play(Action scene, double seconds)
    {
        var process = Process.GetCurrentProcess();
        var end = process.TotalProcessorTime + TimeSpan.FromSeconds(seconds);
        for (var watch = Stopwatch.StartNew(); ; scene())
        {
            if (watch.ElapsedMilliseconds < 50)
                continue;
            watch.Restart();
            if (seconds > 0 && process.TotalProcessorTime > end)
                return;
        }
    }

    public static void Main(string[] arguments)
    {
        Console.WriteLine("ready");
        foreach (string name in arguments[0].Split(','))
            Play(All[name], double.Parse(arguments[1]));
        Console.WriteLine("done");
    }
}
