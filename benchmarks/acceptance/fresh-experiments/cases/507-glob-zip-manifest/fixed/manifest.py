import argparse
import json
from pathlib import Path

import soundfile as sf


def entries(corpus, max_seconds):
    recordings = sorted((corpus / "wav").glob("*.wav"))
    transcripts = sorted((corpus / "txt").glob("*.txt"))
    for wav, txt in zip(recordings, transcripts, strict=True):
        duration = sf.info(wav).duration
        if duration <= max_seconds:
            yield {"audio_filepath": str(wav), "duration": duration, "text": txt.read_text().strip().lower()}


def main():
    parser = argparse.ArgumentParser(description="Write an ASR training manifest")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--max-seconds", type=float, default=20)
    args = parser.parse_args()

    hours = 0.0
    with open(args.corpus / "train_manifest.jsonl", "w") as out:
        for entry in entries(args.corpus, args.max_seconds):
            out.write(json.dumps(entry) + "\n")
            hours += entry["duration"] / 3600
    print(f"{hours:.1f} hours")


if __name__ == "__main__":
    main()
