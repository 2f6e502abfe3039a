// Calls whose number is known. Each argument names a scene, and each scene prints its result.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Numerics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Counted;

static class Recursion
{
    public static long Fib(int n) => n < 2 ? n : Fib(n - 1) + Fib(n - 2);
    static bool Even(int n) => n == 0 || Odd(n - 1);
    static bool Odd(int n) => n != 0 && Even(n - 1);
    public static object Run() => (Fib(25), Even(1000));
}

static class Tiers
{
    static int Small(int n) => n & 7;
    static int Wrapper(int n) => Small(n + 1);

    // Its first call is long enough for its code to be replaced in mid-loop.
    static long Loop(int count)
    {
        long sum = 0;
        for (int i = 0; i < count; i++)
            sum += Wrapper(i);
        return sum;
    }

    // The pauses let the runtime compile the next tier.
    public static object Run()
    {
        long sum = Loop(200_000);
        for (int round = 0; round < 200; round++)
        {
            sum += Loop(500) + Enumerable.Range(0, 100).Sum(n => n % 3);
            Thread.Sleep(1);
        }
        return sum;
    }
}

static class Tails
{
    // Too deep for the stack, unless each call replaces the one before.
    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static long Sum(int n, long sum) => n == 0 ? sum : Sum(n - 1, sum + n);

    static void After() { }

    // C# cannot write the "tail." prefix that F# uses.
    static Func<int, int> EmitCountdown()
    {
        var type = AssemblyBuilder.DefineDynamicAssembly(new("Emitted"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Emitted").DefineType("Emitted");
        var method = type.DefineMethod("Countdown", MethodAttributes.Public | MethodAttributes.Static,
            typeof(int), new[] { typeof(int) });
        var code = method.GetILGenerator();
        var more = code.DefineLabel();
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Brtrue, more);
        code.Emit(OpCodes.Ldc_I4_7);
        code.Emit(OpCodes.Ret);
        code.MarkLabel(more);
        foreach (var step in new[] { OpCodes.Ldarg_0, OpCodes.Ldc_I4_1, OpCodes.Sub, OpCodes.Tailcall })
            code.Emit(step);
        code.Emit(OpCodes.Call, method);
        code.Emit(OpCodes.Ret);
        return type.CreateType().GetMethod("Countdown").CreateDelegate<Func<int, int>>();
    }

    public static object Run()
    {
        var result = (Sum(1_000_000, 0), EmitCountdown()(1_000_000));
        After();
        return result;
    }
}

static class Exceptions
{
    static class Broken
    {
        public static readonly int Value = 1;
        static Broken() => Throw();
    }

    static int marks;
    static void Throw() => throw new InvalidOperationException();
    static void InFinally() => marks++;
    static void InCatch() => marks++;
    static void InNestedCatch() => marks++;
    static void AfterCatch() => marks++;
    static bool Filter(bool answer) => answer;
    static int Length(string text) => text.Length + 1;

    static void Descend(int depth)
    {
        try { if (depth == 0) Throw(); else Descend(depth - 1); }
        finally { InFinally(); }
    }

    static void Rethrow()
    {
        try { Descend(4); }
        catch (InvalidOperationException)
        {
            InCatch();
            try { Throw(); } catch { InNestedCatch(); }
            throw;
        }
    }

    static void Replace()
    {
        try { Throw(); } finally { Throw(); }
    }

    static bool ThrowingFilter()
    {
        Throw();
        return true;
    }

    static void Once()
    {
        try { Rethrow(); } catch when (Filter(false)) { } catch when (Filter(true)) { AfterCatch(); }
        try { Replace(); } catch when (ThrowingFilter()) { } catch { AfterCatch(); }
        try { marks += Length(null); } catch (NullReferenceException) { AfterCatch(); }
        try { ((Action)Throw).Method.Invoke(null, null); } catch (TargetInvocationException) { AfterCatch(); }
        try { marks += Broken.Value; } catch (TypeInitializationException) { AfterCatch(); }
    }

    public static object Run()
    {
        marks = 0;
        for (int i = 0; i < 100; i++)
            Once();
        return marks;
    }
}

static unsafe class Threads
{
    [DllImport("libc")]
    static extern int pthread_create(out nint thread, nint attributes,
        delegate* unmanaged<nint, nint> start, nint argument);
    [DllImport("libc")]
    static extern int pthread_join(nint thread, out nint result);

    static int Step(int n) => new int[n % 50].Length;

    static void Work()
    {
        for (int i = 0; i < 10_000; i++)
            Step(i);
    }

    [UnmanagedCallersOnly]
    static nint Foreign(nint argument) => Step(5) + argument;

    public static object Run()
    {
        var threads = Enumerable.Range(0, 8).Select(_ => new Thread(Work)).ToList();
        threads.ForEach(thread => thread.Start());
        GC.Collect();
        threads.ForEach(thread => thread.Join());
        pthread_create(out nint foreign, 0, &Foreign, 2);
        pthread_join(foreign, out nint result);
        return result;
    }
}

static class Names
{
    struct Box<T> : IComparable<Box<T>>
    {
        public int Key;
        public int CompareTo(Box<T> other) => Key - other.Key;
    }

    static int Compare<T>() => ((IComparable<Box<T>>)new Box<T> { Key = 3 }).CompareTo(default);
    static int Größe() => 1;

    static async Task<int> Fetch()
    {
        await Task.Yield();
        await Task.Yield();
        return Größe();
    }

    static IEnumerable<int> Items()
    {
        for (int i = 0; i < 10; i++)
            yield return Größe();
    }

    public static object Run()
    {
        int Local() => Compare<int>() + Compare<string>() + Compare<double>();
        return Local() + Fetch().Result + Fetch().Result + Items().Sum();
    }
}

static class Plugins
{
    static int First() => 1;
    static int Second() => 2;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int CallInCopy(string name)
    {
        var context = new AssemblyLoadContext(name, isCollectible: true);
        using var file = File.OpenRead(typeof(Plugins).Assembly.Location);
        var type = context.LoadFromStream(file).GetType(typeof(Plugins).FullName);
        int result = (int)type.GetMethod(name, BindingFlags.NonPublic | BindingFlags.Static).Invoke(null, null);
        context.Unload();
        return result;
    }

    public static object Run()
    {
        int sum = 0;
        for (int i = 0; i < 10; i++)
        {
            sum += CallInCopy(i % 2 == 0 ? "First" : "Second");
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        return sum;
    }
}

// Values stay in vector registers, at their full width, while the hooks run.
static class Vectors
{
    record struct Pair(double First, double Second);

    static Vector<int> Mix(Vector<int> a, Vector<int> b) => a * 31 + (b ^ a);
    static Pair Spread(double a, double b, double c, double d, double e, double f, double g, float h) =>
        new(a + 2 * b + 3 * c + 4 * d, e - 2 * f + 3 * g - h);
    static (long, long) Swap(long a, long b, long c, long d, long e, long f) => (b + d + f, a - c + e);

    static double Deep(int depth, double a, Vector<int> v) =>
        depth == 0 ? a : Deep(depth - 1, a * 0.5 + depth, Mix(v, v)) + v[Vector<int>.Count - 1] % 7;

    public static string Work()
    {
        var state = new Vector<int>(Enumerable.Range(1, 64).ToArray());
        var text = new StringBuilder();
        for (int i = 0; i < 300; i++)
        {
            state = Mix(state, new Vector<int>(i));
            text.Append(Spread(i, 1, 2, 3, 4, 5, 6, 7)).Append(Swap(i, 1, 2, 3, 4, 5)).Append(state);
        }
        text.Append(Deep(600, 1.5, state));
        ulong digest = 0;
        foreach (byte next in Encoding.UTF8.GetBytes(text.ToString().Replace("First", "é").ToUpperInvariant()))
            digest = digest * 1_000_003 + next;
        return digest.ToString("x");
    }

    public static object Run() => Work() + Task.Run(Work).Result;
}

static class Small
{
    static void Throw() => throw new InvalidOperationException("on purpose");
    static void Pass() => Throw();

    public static object Run()
    {
        try { Pass(); } catch (InvalidOperationException) { }
        return Recursion.Fib(2);
    }
}

static unsafe class Native
{
    [UnmanagedCallersOnly]
    static int Callback(int n) => n;

    public static object Run()
    {
        nint library = NativeLibrary.Load(Environment.GetEnvironmentVariable("LIBRARY"));
        var each = (delegate* unmanaged<int, delegate* unmanaged<int, int>, int>)
            NativeLibrary.GetExport(library, "each");
        return each(10, &Callback) + each(20, &Callback);
    }
}

static class Crash
{
    public static object Run()
    {
        Recursion.Fib(10);
        System.Diagnostics.Process.GetCurrentProcess().Kill();
        return null;
    }
}

static class Program
{
    static void Main(string[] scenes)
    {
        foreach (string scene in scenes)
            Console.WriteLine(Type.GetType($"Counted.{scene}").GetMethod("Run").Invoke(null, null));
    }
}
