// What .NET's own libraries say of lines. Usage: Truth points DLL | frames | map
using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Text;
using System.Text.RegularExpressions;
using Microsoft.FSharp.Collections;
using Microsoft.FSharp.Core;

static class Truth
{
    static void PrintPoints(string path)
    {
        var image = new PEReader(File.OpenRead(path));
        var entry = image.ReadDebugDirectory().First(
            entry => entry.Type == DebugDirectoryEntryType.EmbeddedPortablePdb);
        var pdb = image.ReadEmbeddedPortablePdbDebugDirectoryData(entry).GetMetadataReader();
        var text = new StringBuilder();
        foreach (var method in pdb.MethodDebugInformation)
        {
            foreach (var point in pdb.GetMethodDebugInformation(method).GetSequencePoints())
            {
                string file = pdb.GetString(pdb.GetDocument(point.Document).Name).Replace('\\', '/');
                int row = MetadataTokens.GetRowNumber(method);
                text.Append($"{row} {point.Offset} {(point.IsHidden ? 0 : point.StartLine)} {file}\n");
            }
        }
        Console.Write(text);
    }

    // The frames of precompiled code: "DLL METHOD RETURN_OFFSET IL_OFFSET".
    static string PrintFrames(Match match)
    {
        foreach (var frame in new StackTrace(true).GetFrames())
        {
            var method = frame.GetMethod();
            if (method.Module != typeof(Truth).Module && !method.IsGenericMethod)
                Console.WriteLine($"{method.Module.Assembly.Location} {method.MetadataToken & 0xffffff} " +
                                  $"{frame.GetNativeOffset()} {frame.GetILOffset()}");
        }
        return "";
    }

    static ulong sink = 1;
    static bool hasTold;

    // Its caller is precompiled, and has a PDB. It prints that caller's "FILE:LINE" once.
    static string Spin(string item)
    {
        if (!hasTold)
        {
            var caller = new StackTrace(true).GetFrames().First(
                frame => frame.GetMethod().Name == "Map");
            Console.WriteLine($"{caller.GetFileName()}:{caller.GetFileLineNumber()}");
            hasTold = true;
        }
        for (int i = 0; i < 30_000_000; i++)
            sink = ~sink / 3;
        return item;
    }

    static void Main(string[] arguments)
    {
        if (arguments[0] == "points")
            PrintPoints(arguments[1]);
        else if (arguments[0] == "frames")
            Regex.Replace("a", "a+", PrintFrames);
        else
            Map();
    }

    static void Map() => ArrayModule.Map(FuncConvert.FromFunc<string, string>(Spin), new string[2]);
}
