// `Changing SCENE` runs code that is new all the time, from when a file named "go" is there.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Demo;

public static class Changing
{
    static long sink;

    // A loop without a frame. Its factor makes the code of each a little different.
    static Func<long, long> Generate(string name, int factor)
    {
        var method = new DynamicMethod(name, typeof(long), new[] { typeof(long) });
        var code = method.GetILGenerator();
        var again = code.DefineLabel();
        code.DeclareLocal(typeof(long));
        code.MarkLabel(again);
        code.Emit(OpCodes.Ldloc_0);
        code.Emit(OpCodes.Ldc_I8, 1001L + 2 * factor);
        code.Emit(OpCodes.Mul);
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Add);
        code.Emit(OpCodes.Stloc_0);
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Ldc_I8, 1L);
        code.Emit(OpCodes.Sub);
        code.Emit(OpCodes.Dup);
        code.Emit(OpCodes.Starg_S, (byte)0);
        code.Emit(OpCodes.Brtrue, again);
        code.Emit(OpCodes.Ldloc_0);
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<long, long>>();
    }

    [MethodImpl(NoInlining)]
    static void CallEven(int round) => sink += Generate("Even", round)(Rounds);

    [MethodImpl(NoInlining)]
    static void CallOdd(int round) => sink += Generate("Odd", round)(Rounds);

    static readonly long Rounds = long.Parse(Environment.GetEnvironmentVariable("ROUNDS") ?? "0");

    // Each method is freed before the next is made, which then gets its address.
    static void Replace(int round)
    {
        if (round % 2 == 0)
            CallEven(round);
        else
            CallOdd(round);
        for (int i = 0; i < 3; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    // Instantiations that the framework has precompiled, and that have not run before.
    [MethodImpl(NoInlining)]
    static void Sort()
    {
        var numbers = new int[20_000];
        for (int i = 0; i < numbers.Length; i++)
            numbers[i] = i * 7919 % 10007;
        Array.Sort(numbers);
    }

    public static void Main(string[] arguments)
    {
        Console.WriteLine("ready");
        while (!File.Exists("go"))
            Thread.Sleep(10);
        var process = Process.GetCurrentProcess();
        var end = process.TotalProcessorTime + TimeSpan.FromSeconds(1);
        for (int round = 0; process.TotalProcessorTime < end; round++)
        {
            if (arguments[0] == "replace")
                Replace(round);
            else
                Sort();
        }
        Console.WriteLine("done");
    }
}
