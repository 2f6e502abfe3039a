// Each kind of .NET namesake. Every method is called often enough to reach a higher tier.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

public static unsafe class Shapes
{
    public struct Inner { public int Value; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Odd(in Inner a, int[,] b, nint c, nuint d, byte e, sbyte f, char g, object h,
        List<Inner>.Enumerator i, delegate*<int, void> j, ref ulong k, void* l, string[][] m) =>
        Overloads.Spin();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Odd<T>(Dictionary<T, float[]> a, T b) => Overloads.Spin();

    public static void Run()
    {
        ulong number = 0;
        Odd(default, null, 0, 0, 0, 0, 'a', null, default, null, ref number, null, null);
        Odd(null, 1);
        Odd(null, "shares the code of all reference types");
    }
}

public static class Overloads
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Spin()
    {
        for (long end = Stopwatch.GetTimestamp() + 500_000; Stopwatch.GetTimestamp() < end;) { }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Store(int value) { Spin(); Spin(); GC.KeepAlive(null); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Store(string value) { Spin(); Store(1); GC.KeepAlive(value); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static async Task Save(int value) { Spin(); await Task.Yield(); Spin(); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static async Task Save(string value) { Spin(); await Task.Yield(); Spin(); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static async Task Alone(int value) { Spin(); await Task.Yield(); Spin(); }

    public static void Main()
    {
        for (int i = 0; i < 100; i++)
        {
            Store("x");
            Save(1).Wait();
            Save("x").Wait();
            Alone(1).Wait();
            Shapes.Run();
        }
    }
}
