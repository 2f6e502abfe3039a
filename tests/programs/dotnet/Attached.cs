// Runs the scene that each line of its input names: those of Counted.cs, and these.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Threading;

namespace Counted;

// Each method has IL of another shape.
static unsafe class Shapes
{
    record struct Large(string Name, long First, long Second, double Third);

    sealed class Cell<T>
    {
        T value;
        public Cell(T first) => value = first;
        public T Other { get; init; }
        public ref T Place() => ref value;
        public ref readonly T View() => ref value;
        public KeyValuePair<T, U> With<U>(U other) => new(value, other);
    }

    static Large Build(int n) => new($"n{n}", n, -n, n / 4.0);
    static Span<int> Slice(int[] numbers) => numbers.AsSpan(1);
    static int[,] Grid() => new int[2, 3];
    static sbyte Narrow(int n) => (sbyte)n;
    static int Seven() => 7;
    static delegate*<int> Pointer() => &Seven;

    static int Choose(int n)
    {
        switch (n)
        {
            case 0: return 11;
            case 1: case 2: n *= 3; break;
            case 3: return Narrow(300);
            case 4: throw new ArgumentException();
        }
        return n;
    }

    // Its first instruction is the target of a branch.
    static int Halve(int n)
    {
        do n /= 2; while (n > 10);
        return n;
    }

    static int OnStack(int count)
    {
        Span<int> numbers = stackalloc int[count];
        numbers[0] = Seven();
        return numbers[0] + numbers[count - 1];
    }

    static int Pinned(string text)
    {
        fixed (char* first = text)
        {
            GC.Collect(0);
            return first[1];
        }
    }

    [MethodImpl(MethodImplOptions.Synchronized)]
    static int Guarded(int n)
    {
        try { return Choose(n); }
        catch (ArgumentException) when (n == 4) { return -1; }
        finally { Seven(); }
    }

    public static object Run()
    {
        var text = new Cell<string>("a") { Other = "b" };
        var number = new Cell<int>(1);
        text.Place() += "c";
        number.Place()++;
        return string.Join(' ', text.View(), text.Other, number.View(), text.With(1.5), number.With("d"),
            Build(9), Slice(new[] { 1, 2, 3 })[1], Grid().Length, Pointer()(), Halve(1000), OnStack(40),
            Pinned("xyz"), string.Join(',', Enumerable.Range(0, 6).Select(Guarded)));
    }
}

static class Lines
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Fail(int n)
    {
        if (n == 1)
            return 1;
        if (n == 2)
            throw new InvalidOperationException();
        return Fail(n - 1) + 1;
    }

    public static object Run()
    {
        try { return Fail(3); }
        catch (InvalidOperationException error)
        {
            return string.Join(' ', new StackTrace(error, true).GetFrames().Select(f => f.GetFileLineNumber()));
        }
    }
}

// C# cannot write the "tail." prefix of F#. The test puts it in the place of "+ Prefix".
static class Prefixed
{
    const int Prefix = 0x7a11ca11;
    static int Ping(int n) { if (n == 0) return 7; return Pong(n - 1 + Prefix); }
    static int Pong(int n) { if (n < 0) throw new ArgumentException(); return Ping(n - 1 + Prefix); }
    static void After() { }
    static void Deeper() => After();

    public static object Run()
    {
        try { Ping(-1); } catch (ArgumentException) { Deeper(); }
        return Ping(1_000_000);
    }
}

// Optimized at its first call, with Small in it.
static class Inlined
{
    static int Small(int n) => n & 7;

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static int Caller()
    {
        int sum = 0;
        for (int i = 0; i < 1000; i++)
            sum += Small(i) + Boxing();
        return sum;
    }

    // In machine code that has this inlined, the box is never made.
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static int Boxing() => Unbox(1) - 1;
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static int Unbox(object boxed) => boxed is int ? 1 : 0;

    public static object Run()
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        int sum = Caller();
        return (sum, GC.GetAllocatedBytesForCurrentThread() - before < 1000 ? "inlined" : "called");
    }
}

static class Endless
{
    static long steps;
    static void Step() => Interlocked.Increment(ref steps);

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static void Loop()
    {
        for (;; Thread.Sleep(1))
            Step();
    }

    public static object Run()
    {
        new Thread(Loop) { IsBackground = true }.Start();
        return SpinWait.SpinUntil(() => Interlocked.Read(ref steps) > 0, -1);
    }
}

// Precompiled code, whose assembly is loaded only when this runs.
static class Late
{
    public static object Run() =>
        System.Collections.Immutable.ImmutableSortedSet.CreateRange(
            Enumerable.Range(0, 20).Select(n => $"{n * 7 % 20}")).Remove("3").Count;
}

static class Collectible
{
    static readonly AssemblyLoadContext context = new("kept", isCollectible: true);
    public static object Run() =>
        context.LoadFromStream(File.OpenRead(typeof(Late).Assembly.Location)).GetName().Name;
}

// Makes calls until it is told to stop.
static class Busy
{
    static int stop;
    static Thread thread;
    static void Step() { }
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Work() { for (int i = 0; i < 10_000; i++) Step(); }

    public static object Run()
    {
        if (thread == null)
            (thread = new Thread(() => { while (Volatile.Read(ref stop) == 0) Work(); })).Start();
        else if (Interlocked.Exchange(ref stop, 1) == 0)
            thread.Join();
        return stop;
    }
}

// Keeps the compiler inlining and the runtime loading types, until it is told to stop.
static class Compiling
{
    struct Pair<T, U> { }

    static int Small<T>(int n) => n + 1;
    static int Ten<T>(int n) => Small<T>(Small<T>(Small<T>(Small<T>(Small<T>(
        Small<T>(Small<T>(Small<T>(Small<T>(Small<T>(n))))))))));

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    public static int Fresh<T>(int n) => Ten<T>(n) + Ten<T>(n) + Ten<T>(n) + new List<T>().Count;

    static volatile bool stops;
    static Thread thread;

    static void Work()
    {
        var types = new List<Type> { typeof(int) };
        for (int i = 0; !stops; i++)
        {
            types.Add(typeof(Pair<,>).MakeGenericType(types[i / 60], types[i % 60]));
            typeof(Compiling).GetMethod("Fresh").MakeGenericMethod(types[^1]).Invoke(null, new object[] { i });
        }
    }

    public static object Run()
    {
        stops = thread != null;
        if (stops)
            thread.Join();
        else
            (thread = new Thread(Work)).Start();
        return stops;
    }
}

static class Listener
{
    static void Main()
    {
        Console.WriteLine("ready");
        while (Console.ReadLine() is string scene)
            Console.WriteLine(Type.GetType($"Counted.{scene}").GetMethod("Run").Invoke(null, null));
    }
}
