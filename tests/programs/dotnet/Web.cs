// An ASP.NET Core server on a free loopback port. Each answer depends on its path alone.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Net;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.Logging;

namespace Shop;

public record Order(int Id, string Customer, double Price, string[] Tags);

public static class Handlers
{
    static readonly Regex Word = new(@"\b[a-m]\w+7\b", RegexOptions.Compiled);

    public static List<Order> Orders(int seed) =>
        Enumerable.Range(seed, 100)
            .Select(id => new Order(id, $"customer <{id % 17}> é", Price(id), new[] { "a", $"t{id}" }))
            .OrderBy(order => order.Price)
            .ToList();

    static double Price(int id) => Math.Sqrt(id * 7919 % 1013) * 1.25;

    // Long copies and searches, which the runtime does in its widest vector registers.
    public static string Text(int seed)
    {
        var text = new StringBuilder();
        for (int i = 0; i < 400; i++)
            text.Append((char)('a' + (seed + i) % 26)).Append("lorem").Append(seed * i).Append(' ');
        return Word.Replace(text.ToString(), match => match.Value.ToUpperInvariant());
    }

    // More make it certain that a sampler meets Digest. A tracer counts each.
    static readonly int Rounds = int.Parse(Environment.GetEnvironmentVariable("ROUNDS") ?? "20000");

    public static string Digest(int seed)
    {
        ulong state = (ulong)seed;
        for (int i = 0; i < Rounds; i++)
            state = Mix(state);
        return state.ToString("x16");
    }

    static ulong Mix(ulong state) => (state ^ state >> 29) * 0x9e3779b97f4a7c15 + 1;

    public static async Task<string> Slow(int seed)
    {
        await Task.Yield();
        return Digest(seed) + Digest(seed + 1);
    }

    public static IResult Fail(int seed)
    {
        try
        {
            throw new InvalidOperationException($"no order {seed}");
        }
        catch (InvalidOperationException error)
        {
            return Results.NotFound(error.Message);
        }
    }
}

public static class Server
{
    public static void Main()
    {
        var builder = WebApplication.CreateSlimBuilder(
            new WebApplicationOptions { ContentRootPath = AppContext.BaseDirectory });
        builder.Logging.ClearProviders();
        builder.WebHost.ConfigureKestrel(kestrel => kestrel.Listen(IPAddress.Loopback, 0));
        var app = builder.Build();
        app.MapGet("/orders/{seed}", Handlers.Orders);
        app.MapGet("/text/{seed}", Handlers.Text);
        app.MapGet("/digest/{seed}", Handlers.Digest);
        app.MapGet("/slow/{seed}", Handlers.Slow);
        app.MapGet("/fail/{seed}", Handlers.Fail);
        app.MapGet("/stop", () => app.Lifetime.StopApplication());
        app.Lifetime.ApplicationStarted.Register(
            () => Console.WriteLine($"port {new Uri(app.Urls.First()).Port}\nready"));
        app.Run();
    }
}
