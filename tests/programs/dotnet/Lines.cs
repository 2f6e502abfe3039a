// Each scene spends its time on the line that is marked with its name. The tests find the marks.
// Usage: Lines SCENE[,SCENE]... It plays each for 20 ms of CPU time in turn, and prints a dot for
// each round, until the file `stop` is there.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Demo;

static class Lines
{
    const int Rounds = 20_000;
    static ulong sink = 1;
    static ulong divisor = 3;

    // The statements around the hot one are there to take the blame if a map is read wrongly.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Plain(ulong x, ulong d)
    {
        ulong before = x + 5;
        for (int i = 0; i < Rounds; i++)
        {
            before ^= d;
            x = ~((((x / d * 7 + 1) / d * 11 + 2) / d * 13 + 3) / d * 17 / d * 19 / d * 23 / d) * 31 + 7; // Plain
            before += 3;
        }
        return x + before;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Plain(uint x, uint d)
    {
        for (int i = 0; i < Rounds; i++)
        {
            x = ~((((x / d * 7 + 1) / d * 11 + 2) / d * 13 + 3) / d * 17 / d * 19 / d * 23 / d) * 31 + 7; // Overload
        }
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Generic<T>(ulong x, ulong d)
    {
        for (int i = 0; i < Rounds; i++)
        {
            x = ~((((x / d * 7 + 1) / d * 11 + 2) / d * 13 + 3) / d * 17 / d * 19 / d * 23 / d) * 31 + 7; // Generic
        }
        return x;
    }

    static async Task<ulong> Awaiting(ulong x, ulong d)
    {
        await Task.Yield();
        for (int i = 0; i < 10 * Rounds; i++)
        {
            x = ~((((x / d * 7 + 1) / d * 11 + 2) / d * 13 + 3) / d * 17 / d * 19 / d * 23 / d) * 31 + 7; // Awaiting
        }
        return x;
    }

    static IEnumerable<ulong> Yielding(ulong x, ulong d)
    {
        yield return x;
        for (int i = 0; i < Rounds; i++)
        {
            x = ~((((x / d * 7 + 1) / d * 11 + 2) / d * 13 + 3) / d * 17 / d * 19 / d * 23 / d) * 31 + 7; // Yielding
        }
        yield return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Closures(ulong start, ulong d)
    {
        Func<ulong, ulong> lambda = [MethodImpl(MethodImplOptions.NoInlining)] (x) =>
        {
            for (int i = 0; i < Rounds; i++)
            {
                x = ~((((x / d * 7 + 1) / d * 11 + 2) / d * 13 + 3) / d * 17 / d * 19 / d * 23 / d) * 31 + 7; // Lambda
            }
            return x;
        };
        return Local(lambda(start)) + 1;

        [MethodImpl(MethodImplOptions.NoInlining)]
        ulong Local(ulong x)
        {
            for (int i = 0; i < Rounds; i++)
            {
                x = ~((((x / d * 7 + 1) / d * 11 + 2) / d * 13 + 3) / d * 17 / d * 19 / d * 23 / d) * 31 + 7; // Local
            }
            return x;
        }
    }

    // Its handler is compiled into a function of its own, after the method's code.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Handler(ulong x, ulong d)
    {
        try
        {
            throw new InvalidOperationException();
        }
        catch (InvalidOperationException)
        {
            for (int i = 0; i < 10 * Rounds; i++)
            {
                x = ~((((x / d * 7 + 1) / d * 11 + 2) / d * 13 + 3) / d * 17 / d * 19 / d * 23 / d) * 31 + 7; // Handler
            }
        }
        return x;
    }

    // The runtime's own stack traces give most of these calls the line of an earlier one.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Calling(ulong x)
    {
        ulong a = Step.A(x); // Step.A
        ulong b = Step.B(a); // Step.B
        Step.C(b); // Step.C
        ulong d = Step.D(x); // Step.D
        ulong e = Step.E(x); // Step.E
        if (Step.F(d + e) > 0) // Step.F
            Step.G(x); // Step.G
        ulong first = Step.Twice(x); // Step.Twice
        return Step.Twice(first) + 1; // Step.Twice
    }

    // Nothing in the code tells these two statements apart.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Joined(ulong x, ulong d)
    {
        ulong y = ((x / d * 7 + 1) / d * 11 + 2) / d * 13 / d * 17 / d;
        return ~(((y / d * 7 + 1) / d * 11 + 2) / d * 13 / d * 17 / d);
    }

    static class Step
    {
        [MethodImpl(MethodImplOptions.NoInlining)] public static ulong A(ulong x) => Generic<int>(x, divisor) | 1;
        [MethodImpl(MethodImplOptions.NoInlining)] public static ulong B(ulong x) => Generic<int>(x, divisor) | 1;
        [MethodImpl(MethodImplOptions.NoInlining)] public static ulong C(ulong x) => Generic<int>(x, divisor) | 1;
        [MethodImpl(MethodImplOptions.NoInlining)] public static ulong D(ulong x) => Generic<int>(x, divisor) | 1;
        [MethodImpl(MethodImplOptions.NoInlining)] public static ulong E(ulong x) => Generic<int>(x, divisor) | 1;
        [MethodImpl(MethodImplOptions.NoInlining)] public static ulong F(ulong x) => Generic<int>(x, divisor) | 1;
        [MethodImpl(MethodImplOptions.NoInlining)] public static ulong G(ulong x) => Generic<int>(x, divisor) | 1;
        [MethodImpl(MethodImplOptions.NoInlining)] public static ulong Twice(ulong x) => Generic<int>(x, divisor) | 1;
    }

    static async Task Save(int x)
    {
        await Task.Yield();
        sink += Plain((uint)x, 3);
    }

    static async Task Save(string x)
    {
        await Task.Yield();
        sink += Plain((uint)x.Length, 3);
    }

    static void Apply(int x) => new Action(() => sink += Plain(3u, 3u))(); // Apply
    static void Apply(string x) => new Action(() => sink += Plain(4u, 3u))(); // Apply

    static void Play(string scene)
    {
        switch (scene)
        {
            case "plain": sink = Plain(sink, divisor) + Plain((uint)sink, (uint)divisor); break;
            case "calls": sink = Calling(sink); break;
            case "joined": for (int i = 0; i < Rounds; i++) sink = Joined(sink, divisor); break;
            case "overloads": Save(1).Wait(); Save("").Wait(); Apply(1); Apply(""); break;
            case "generic": sink = Generic<int>(Generic<string>(sink, divisor), divisor); break;
            case "async": sink = Awaiting(sink, divisor).Result; break;
            case "iterator": foreach (ulong x in Yielding(sink, divisor)) sink = x; break;
            case "closures": sink = Closures(sink, divisor); break;
            case "handler": sink = Handler(sink, divisor); break;
            default: throw new ArgumentException(scene);
        }
    }

    static void Main(string[] arguments)
    {
        Console.WriteLine("ready");
        do
        {
            foreach (string scene in arguments[0].Split(','))
            {
                double end = CpuSeconds() + 0.02;
                while (CpuSeconds() < end)
                    for (int i = 0; i < 4; i++)
                        Play(scene);
            }
            Console.Write('.');
        } while (!System.IO.File.Exists("stop"));
    }

    static double CpuSeconds() => clock() / 1e6;

    [System.Runtime.InteropServices.DllImport("libc")]
    static extern long clock();
}
