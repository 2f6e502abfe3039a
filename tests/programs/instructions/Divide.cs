using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;

static class Divide
{
    static volatile int sink;

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static double Shrink(double value, double by)
    {
        for (int i = 0; i < 100000; i++)
        {
            value = Math.Sqrt(value / by); // slow
            sink = i;
        }
        return value;
    }

    static void Main()
    {
        TimeSpan end = Process.GetCurrentProcess().TotalProcessorTime + TimeSpan.FromSeconds(0.5);
        while (Process.GetCurrentProcess().TotalProcessorTime < end)
            for (int i = 0; i < 20; i++)
                Shrink(3, 1.0000001);
    }
}
